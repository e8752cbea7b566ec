// GitHub refuses a whole SARIF file if one result lacks a path, has a URL for one, or if there are too many results.
import { createHash } from 'node:crypto';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import manifest from '../../../package.json' with { type: 'json' };
import { isProblem, type Finding } from './finding.ts';

const MAX_RESULTS = 25_000;
const MAX_DESCRIPTION_LENGTH = 1024;

/** The scores that GitHub shows under these same names. */
const SECURITY_SEVERITIES = new Map([
  ['critical', 9.5],
  ['high', 8],
  ['medium', 5.5],
  ['low', 2],
]);

export function formatSarif(findings: readonly Finding[]): string {
  const all = findings.filter(isProblem);
  const kept = all.length > MAX_RESULTS ? all.toSorted((a, b) => weightOf(b) - weightOf(a)).slice(0, MAX_RESULTS) : all;
  if (kept.length < all.length) {
    console.error(
      `warning: GitHub takes ${MAX_RESULTS} results, so the ${all.length - kept.length} least severe are left out`,
    );
  }
  const rules = Array.from(new Map(kept.map((finding) => [finding.check, finding])).values(), ruleOf);
  const run = {
    tool: { driver: { name: 'Thyra', version: manifest.version, rules } },
    columnKind: 'utf16CodeUnits',
    results: kept.map(resultOf),
  };
  const log = { $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] };
  return `${JSON.stringify(log, undefined, 2)}\n`;
}

function weightOf({ severity = '', level }: Finding): number {
  return (SECURITY_SEVERITIES.get(severity) ?? 0) + (level === 'error' ? 10 : 0);
}

function ruleOf({ check, description, severity }: Finding): object {
  const score = SECURITY_SEVERITIES.get(severity ?? '');
  return {
    id: check,
    ...(description && { fullDescription: { text: description.slice(0, MAX_DESCRIPTION_LENGTH) } }),
    ...(severity && {
      properties: { severity, ...(score && { tags: ['security'], 'security-severity': score.toFixed(1) }) },
    }),
  };
}

function resultOf({ check, subject, level, message, position, rulePosition }: Finding): object {
  // A resource from a cluster, a URL or a pipe is in no file of the repository, so its finding goes on the rule.
  const place = [position, rulePosition].find((each) => each && !/^(?:https?:\/\/|<stdin>$)/.test(each.file));
  const { line = 1, column = 1, length = 1 } = place ?? {};
  const physicalLocation = {
    artifactLocation: {
      uri: place ? uriOf(place.file) : `resources/${encodeURIComponent(subject.replaceAll('/', '_'))}`,
    },
    region: { startLine: line, startColumn: column, endColumn: column + length },
  };
  // GitHub tells alerts apart by their line, which findings on a rule share.
  const hash = place !== position && createHash('sha256').update(`${check}\n${subject}`).digest('hex').slice(0, 16);
  return {
    ruleId: check,
    level,
    // In a SARIF message, `[text](target)` is a link.
    message: { text: `${subject}: ${message}`.replace(/\[([^[\]]*)\]\(/g, '\\[$1\\](') },
    locations: [{ physicalLocation, logicalLocations: [{ fullyQualifiedName: subject, kind: 'resource' }] }],
    ...(hash && { partialFingerprints: { primaryLocationLineHash: `${hash}:1` } }),
  };
}

function uriOf(file: string): string {
  const path = relative('.', file);
  const isOutside = path.startsWith(`..${sep}`) || isAbsolute(path);
  return isOutside ? pathToFileURL(resolve(file)).href : path.split(sep).map(encodeURIComponent).join('/');
}
