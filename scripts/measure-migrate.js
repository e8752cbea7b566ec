// Converts every classic policy of a library, and has the Kyverno CLI run the output on the library's test resources.
// Fails if too few convert, or if a case cannot be replayed or is not answered as it was for the original:
//   node scripts/measure-migrate.js CORPUS [--only REGEX] [--no-replay]
// CORPUS holds library/ and expected.jsonl.
import { parseArgs } from 'node:util';
import { compilationFault } from './measure-migrate/compilation.js';
import { differences } from './measure-migrate/differences.js';
import { Unreplayable } from './measure-migrate/edits.js';
import { askKyverno } from './measure-migrate/kyverno.js';
import { classicPolicies, definitionsIn } from './measure-migrate/library.js';
import { catalogOf, convertPolicy, formatValue, isAtLeast } from './measure-migrate/product.js';
import { runsFor } from './measure-migrate/runs.js';

const LEAST = { validate: 0.97, mutate: 0.93, generate: 14 / 15, 'mutate, to native': 40 / 58 };
const CLI_VERSION = '1.17';
const FAILURES = ['disagreed', 'not replayed', 'no case, not compiled'];
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string', default: '' }, 'no-replay': { type: 'boolean' } },
});
const [corpus] = positionals;
if (!corpus) throw new Error('name the folder that holds library/ and expected.jsonl');

function typeOf({ spec: { rules = [] } }) {
  if (rules.some(({ validate }) => validate?.cel)) return 'validate.cel';
  return (
    ['mutate', 'generate', 'verifyImages', 'validate'].find((type) => rules.some((rule) => rule[type])) ?? 'cleanup'
  );
}

function replay(policy, conversion, recorded) {
  try {
    const runs = runsFor(policy, conversion, recorded);
    const found = differences(policy, conversion, recorded, runs.map(askKyverno));
    if (found.length > 0) return { outcome: 'disagreed', details: found };
    const edits = [...new Set(runs.flatMap(({ editedFor }) => editedFor))].sort();
    if (edits.length > 0) return { outcome: `agreed, edited for ${edits.join(' and ')}` };
    const isHelped = runs.some(({ context, username }) => context || username);
    return { outcome: isHelped ? 'agreed as written, with a context or user file' : 'agreed as written' };
  } catch (error) {
    if (!(error instanceof Unreplayable)) throw error;
    return { outcome: 'not replayed', details: [error.message] };
  }
}

/** Of a policy with no recorded case, all that can be asked is whether Kyverno compiles it. */
function compile({ resources }) {
  const fault = compilationFault(resources);
  return fault ? { outcome: 'no case, not compiled', details: [fault] } : { outcome: 'no case, compiled' };
}

/** Both specs are laid out alike, so that only their content counts. */
function lengthRatios({ spec }, written) {
  const [before, after] = [formatValue(spec), written.map((each) => formatValue(each.spec)).join('')];
  return { lines: after.split('\n').length / before.split('\n').length, characters: after.length / before.length };
}

const definitions = definitionsIn(corpus);
const lengths = [];
const counts = {};
function countOf(type) {
  counts[type] ??= { policies: 0, converted: 0, 'with a recorded case': 0 };
  counts[type].policies++;
  return counts[type];
}

const outcomes = Object.fromEntries(FAILURES.map((outcome) => [outcome, 0]));
for (const { file, policy, cases } of classicPolicies(corpus, new RegExp(flags.only))) {
  const resources = cases.flatMap((each) => each.resources);
  const options = { resources, catalog: catalogOf([...definitions, ...resources]) };
  const conversion = convertPolicy({ value: policy }, options);
  const count = countOf(typeOf(policy));
  if (typeOf(policy) === 'mutate') {
    const native = countOf('mutate, to native');
    if (convertPolicy({ value: policy }, { ...options, to: 'native' }).resources.length > 0) native.converted++;
    if (conversion.resources.length > 0) lengths.push(lengthRatios(policy, conversion.resources));
  }
  if (conversion.resources.length === 0) {
    console.log(`refused ${typeOf(policy)} ${file}: ${conversion.diagnostics[0].message}`);
    continue;
  }
  count.converted++;
  if (cases.length > 0) count['with a recorded case']++;
  if (flags['no-replay']) continue;
  const isTooNew = conversion.requirements.some(({ since }) => since !== 'Thyra' && !isAtLeast(CLI_VERSION, since));
  const results =
    cases.length > 0
      ? cases.map((each) => replay(policy, conversion, each))
      : [isTooNew ? { outcome: 'no case, needs a later Kyverno' } : compile(conversion)];
  for (const { outcome, details = [] } of results) {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    for (const line of details.slice(0, 3))
      console.log(`${outcome} ${file}: ${line.length > 800 ? `${line.slice(0, 200)} ... ${line.slice(-600)}` : line}`);
  }
}

console.table(counts);
const median = (unit) => lengths.map((each) => each[unit]).sort((a, b) => a - b)[lengths.length >> 1] ?? 0;
console.log(
  `the median mutation has ${median('lines').toFixed(2)} times the lines of its source, and ${median('characters').toFixed(2)} times the characters`,
);
if (!flags['no-replay']) console.table(outcomes);
const isEnough = Object.entries(LEAST).every(
  ([type, share]) => !counts[type] || counts[type].converted >= share * counts[type].policies,
);
process.exitCode = isEnough && median('lines') <= 2 && FAILURES.every((outcome) => outcomes[outcome] === 0) ? 0 : 1;
