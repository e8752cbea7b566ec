import { EvaluationError } from '../../values/errors.ts';
import { deepEqual, own } from '../../values/json.ts';
import { randomText } from '../../values/text/random.ts';
import { compileRegex } from '../../values/text/regex.ts';
import { parseVersion, parseVersionRange, type Version } from '../../values/semver.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { define } from './definition.ts';

const VERSION_ZERO: Version = { major: 0n, minor: 0n, patch: 0n, prerelease: [], build: [] };

export const matchingFunctions = [
  define(
    'regex_match',
    ['string', 'string|number'],
    'bool',
    'whether a regular expression matches anywhere in a text',
    (pattern, text) => compileRegex(pattern).test(String(text)),
  ),
  define(
    'regex_replace_all',
    ['string', 'string|number', 'string|number'],
    'string',
    'replaces each match in the second argument with the third, in which ${1} is a group',
    (pattern, text, template) => compileRegex(pattern).replaceAll(String(text), String(template)),
  ),
  define(
    'regex_replace_all_literal',
    ['string', 'string|number', 'string|number'],
    'string',
    'replaces each match in the second argument with the third as it stands',
    (pattern, text, replacement) => compileRegex(pattern).replaceAllLiteral(String(text), String(replacement)),
  ),
  define('random', ['string'], 'string', 'a random text that a regular expression matches', (pattern, run) =>
    randomText(pattern, () => {
      run.spend(1);
      return run.environment.random();
    }),
  ),
  define(
    'pattern_match',
    ['string', 'string|number'],
    'bool',
    'whether a text fits a pattern, in which * is any characters and ? is one',
    (pattern, text) => matchWildcard(pattern, String(text)),
  ),
  define(
    'label_match',
    ['object', 'object'],
    'bool',
    'whether every entry of the first map is in the second',
    (wanted, labels, run) => {
      run.spendOnContents(wanted);
      return Object.keys(wanted).every((key) => deepEqual(wanted[key], own(labels, key)));
    },
  ),
  define(
    'semver_compare',
    ['string', 'string'],
    'bool',
    'whether a version is in a range such as ">=1.2.0 <2.0.0 || 3.x"; a text that is no version counts as 0.0.0',
    (version, range) => {
      const includes = parseVersionRange(range);
      if (!includes) throw new EvaluationError(`Could not parse Range ${JSON.stringify(range)}`);
      return includes(parseVersion(version) ?? VERSION_ZERO);
    },
  ),
];
