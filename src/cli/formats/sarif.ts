import { isAbsolute, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import manifest from '../../../package.json' with { type: 'json' };
import { isProblem, type Finding } from './finding.ts';

export function formatSarif(findings: readonly Finding[]): string {
  const descriptions = new Map(findings.map(({ check, description }) => [check, description]));
  const rules = Array.from(descriptions, ([id, text]) => ({ id, ...(text && { fullDescription: { text } }) }));
  const run = {
    tool: { driver: { name: 'Thyra', version: manifest.version, rules } },
    columnKind: 'utf16CodeUnits',
    results: findings.filter(isProblem).map(resultOf),
  };
  const log = { $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] };
  return `${JSON.stringify(log, undefined, 2)}\n`;
}

function resultOf({ check, subject, level, message, position }: Finding): object {
  const physicalLocation = position && {
    artifactLocation: { uri: uriOf(position.file) },
    region: { startLine: position.line, startColumn: position.column, endColumn: position.column + position.length },
  };
  return {
    ruleId: check,
    level,
    // In a SARIF message, `[text](target)` is a link.
    message: { text: `${subject}: ${message}`.replace(/\[([^[\]]*)\]\(/g, '\\[$1\\](') },
    locations: [{ physicalLocation, logicalLocations: [{ fullyQualifiedName: subject, kind: 'resource' }] }],
  };
}

function uriOf(file: string): string {
  if (/^https?:\/\//.test(file)) return new URL(file).href;
  return isAbsolute(file) ? pathToFileURL(file).href : file.split(sep).map(encodeURIComponent).join('/');
}
