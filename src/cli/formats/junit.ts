import { groupBy } from '../../values/group-by.ts';
import type { Finding } from './finding.ts';

/** Each check becomes a test suite, and each subject a test case. A warning passes, with its text as output. */
export function formatJunit(findings: readonly Finding[]): string {
  const suites = groupBy(findings, ({ check }) => check);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes(totals(findings))}>`,
    ...[...suites].flatMap(([name, cases]) => [
      `  <testsuite${attributes({ name, ...totals(cases), skipped: count(cases, 'skip') })}>`,
      ...cases.map(testCase),
      '  </testsuite>',
    ]),
    '</testsuites>\n',
  ].join('\n');
}

function testCase({ check, subject, level, message, position }: Finding): string {
  const start = `    <testcase${attributes({ classname: check, name: subject, file: position?.file, line: position?.line })}`;
  if (level === 'pass') return `${start}/>`;
  const detail = escapeXml(position ? `${position.file}:${position.line}: ${message}` : message);
  const body = {
    error: `<failure${attributes({ message: message.split('\n', 1)[0] })}>${detail}</failure>`,
    warning: `<system-out>${detail}</system-out>`,
    skip: `<skipped${attributes({ message })}/>`,
  }[level];
  return `${start}>${body}</testcase>`;
}

function totals(findings: readonly Finding[]): Record<string, number> {
  return { tests: findings.length, failures: count(findings, 'error'), errors: 0 };
}

function count(findings: readonly Finding[], wanted: Finding['level']): number {
  return findings.filter(({ level }) => level === wanted).length;
}

function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .map(([name, value]) => (value === undefined ? '' : ` ${name}="${escapeXml(String(value))}"`))
    .join('');
}

/** Escapes text for an element or a quoted attribute. XML has no way to write most control characters. */
function escapeXml(text: string): string {
  return text
    .replace(/[^\t\n\r\P{Cc}]|\p{Cs}|[\uFFFE\uFFFF]/gu, '\uFFFD')
    .replace(/[&<>"'\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}
