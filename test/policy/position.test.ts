import { expect, test } from 'vitest';
import { formatDiagnostic } from '../../src/policy/format-diagnostic.ts';
import { locate } from '../../src/policy/position.ts';
import { parseYamlDocuments } from '../../src/values/yaml.ts';

const text = `first: 1
---
---
plain: one target
single: 'it''s target'
double: "a\\n\\"t\\"\\ttarget"
folded: >-
  tar get
  and target
list:
  - name: a
    map: &shared { deep: true }
  - *shared
`;
const origin = { file: 'p.yaml', text, index: 2 };

async function underlined(path, part) {
  const { line, column, length, lineText } = await locate(origin, path, part);
  return `${line} ${lineText.slice(column - 1, column - 1 + length)}`;
}

test.each([
  ['plain', 4],
  ['single', 5],
  ['double', 6],
  ['folded', 9],
])('a span in a %s scalar', async (key, line) => {
  const start = parseYamlDocuments(text)[2][key].indexOf('target');
  expect(await underlined([key], { span: { start, end: start + 6 } })).toBe(`${line} target`);
});

test('values, keys, absent fields and aliases', async () => {
  expect(await underlined(['list', 0, 'name'])).toBe('11 a');
  expect(await underlined(['list', 0, 'name'], { onKey: true })).toBe('11 name');
  expect(await underlined(['list', 0, 'map', 'absent'])).toBe('12 map');
  expect(await underlined(['list', 1, 'deep'])).toBe('12 true');
});

test('a diagnostic shows its line, cause and fix, and no control character', async () => {
  const document = { value: { kind: 'Policy', metadata: { name: 'p' } }, origin };
  const diagnostic = { severity: 'error', document, path: ['plain'], message: 'bad\n\u001b[2J', fix: 'mend it' };
  expect((await formatDiagnostic(diagnostic)).split('\n')).toEqual([
    'p.yaml:4:8: error: bad  [2J',
    '  4 | plain: one target',
    '    |        ^^^^^^^^^^',
    '  fix: mend it',
  ]);
  expect(await formatDiagnostic({ ...diagnostic, message: 'bad', document: { value: document.value } })).toBe(
    'Policy p: error: plain: bad (mend it)',
  );
});
