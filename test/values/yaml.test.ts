import { expect, test } from 'vitest';
import { formatJson, parseJson } from '../../src/values/json/text.ts';
import { formatYaml, parseYaml, parseYamlDocuments } from '../../src/values/yaml.ts';

test.each([
  ['yes', true],
  ['Off', false],
  ['n', false],
  ['"yes"', 'yes'],
  ['~', null],
  ['0644', 420],
  ['0o17', 15],
  ['-0x1f', -31],
  ['0b11', 3],
  ['1_000', 1000],
  ['089', 89],
  ['1e3', 1000],
  ['.5', 0.5],
  ['1.2.3', '1.2.3'],
  ['100m', '100m'],
  ['2024-01-02', '2024-01-02'],
  ['12:30:45', '12:30:45'],
  ['9007199254740993', 9007199254740993n],
  ['-9223372036854775808', -9223372036854775808n],
  ['!!str 5', '5'],
  ['!custom text', 'text'],
])('reads the scalar %s as kubectl does, and writes it back', (text, value) => {
  expect(parseYaml(`key: ${text}`)).toEqual({ key: value });
  expect(parseYaml(formatYaml({ key: value, text }))).toEqual({ key: value, text });
});

test.each([
  ['', []],
  ['# note\n', []],
  ['\uFEFF# note\r\n---\r\na: 1\r\n', [{ a: 1 }]],
  ['\uFEFF---\na: 1', [{ a: 1 }]],
  ['---\n# empty\n---\n---\nnull\n--- # note\na: 1\n---', [null, null, null, { a: 1 }, null]],
  ['%YAML 1.1\n---\na: 1\n...\nb: 2\n...\n---\nc: |\n  ---\n', [{ a: 1 }, { b: 2 }, { c: '---\n' }]],
  ['a: 1\na: 2', [{ a: 2 }]],
  ['a: &a {x: 1}\nb: {<<: *a, z: 2}', [{ a: { x: 1 }, b: { x: 1, z: 2 } }]],
])('splits %j into documents', (text, documents) => {
  expect(parseYamlDocuments(text)).toEqual(documents);
});

const doubling = Array.from({ length: 40 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`).join('\n');

test.each([
  ['a: 1\n---\nb: 2\n c: 3\n', /^line 4, column 3: /],
  ['a:\n  name: {{ .Values.name }}\n', /^line 2, column 9: .*must be quoted/],
  [`a0: &a0 x\n${doubling}`, /^line 2, .*aliases add more than the limit/],
  ['a: !!int\n  1', /^line 2, .*explicit tag/],
  ['a: &a [*a]', /through aliases.*nested deeper/],
  ['['.repeat(100_000), /nested deeper than the limit of 200/],
  ['a: 1\n---\nb: 2', /^line 2, .*one document/],
])('refuses bad YAML and says where (%#)', (text, message) => {
  expect(() => parseYaml(text)).toThrow(message);
});

test('__proto__ is an ordinary key', () => {
  const text = '{"__proto__":{"a":9007199254740993}}';
  expect(formatJson(parseJson(text))).toBe(text);
  expect(formatJson(parseYaml(formatYaml(parseYaml(text))))).toBe(text);
});

test('JSON keeps 64-bit integers, with or without indentation', () => {
  const value = parseJson('{"a":1,"a":[9223372036854775807,1.5,1e30,{}],"b":"9223372036854775807"}');
  expect(value).toEqual({ a: [9223372036854775807n, 1.5, 1e30, {}], b: '9223372036854775807' });
  expect(formatJson({ a: [5n, {}], b: undefined }, 2)).toBe(JSON.stringify({ a: [5, {}] }, undefined, 2));
});

test.each([
  ['{\n"a": nope}', /^line 2, column 6: /],
  ['['.repeat(201) + ']'.repeat(201), /nested deeper/],
  ['['.repeat(100_000), /nested deeper/],
  ['1e999', /too large/],
])('refuses bad JSON (%#)', (text, message) => {
  expect(() => parseJson(text)).toThrow(message);
});

test('written text never starts a line as a command to a CI runner does', () => {
  const value = { label: 'a\n::error::b' };
  expect(formatYaml(value)).toBe('label: "a\\n::error::b"\n');
});
