import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { LINT_CODES } from '../../src/lint/findings.ts';
import { lint } from '../../src/lint/lint.ts';
import { classic } from './policies.ts';

const entries = readFileSync('docs/lint.md', 'utf8')
  .split('\n### ')
  .slice(1)
  .map((entry) => /^(\S+)\s+(\w+)\.(?:[^]*?```yaml\n([^]*?)```)?/.exec(entry).slice(1));

test('the manual has an entry for each code', () => {
  expect(entries.map(([code]) => code).sort()).toEqual([...LINT_CODES].sort());
});

test.each(entries.filter(([, , example]) => example))(
  'the example of %s gives that finding',
  (code, severity, rules) => {
    const found = lint([{ value: classic(rules) }]).map((diagnostic) => [diagnostic.code, diagnostic.severity]);
    expect(found).toContainEqual([code, severity.toLowerCase()]);
  },
);
