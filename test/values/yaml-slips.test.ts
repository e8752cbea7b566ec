import { expect, test } from 'vitest';
import { parseYaml } from '../../src/values/yaml.ts';

const LINES = `apiVersion: kyverno.io/v1
metadata:
  name: sample
  annotations:
    note: |
      free: text: with "one quote
      {{ and braces
    long: "goes on
      over two lines"
spec:
  rules:
  - name: first
    match:
      kinds: [Pod, "Job"]
      names: [
        a, b
      ]
    validate:
      message: Pin it.
      pattern:
        image: "!*:latest"
      values:
      - one
      - two
  - name: second
    message: 'last'`.split('\n');

function errorWith(line, text, end = '\n') {
  try {
    parseYaml(LINES.with(line - 1, text).join(end) + end);
  } catch (error) {
    return error;
  }
  throw new Error('the text was accepted');
}

test.each([
  [1, 'apiVersion kyverno.io/v1', 'colon is missing', 'write apiVersion: kyverno.io/v1'],
  [2, 'metadata', 'colon is missing', 'write metadata:'],
  [3, '  name sample', 'colon is missing', 'write name: sample'],
  [3, '  name:sample', 'space is missing', 'write name: sample'],
  [11, '  rules', 'colon is missing', 'write rules:'],
  [12, '  - name first', 'colon is missing', 'write name: first'],
  [18, '    validate', 'colon is missing', 'write validate:'],
  [26, '    message last', 'colon is missing', 'write message: last'],
  [3, '  name: "sample', 'quote is never closed', 'add "'],
  [12, "  - name: 'first", 'quote is never closed', "add '"],
  [23, '      - "one', 'quote is never closed', 'add "'],
  [14, '      kinds: [Pod, "Job]', 'quote is never closed', 'add "'],
  [19, "      message: 'Don't.'", 'text follows', "''"],
  [14, '      kinds: [Pod, "Job"', '[ is never closed', 'add the ]'],
  [14, '      kinds: [{a: b, c]', '{ is never closed', 'add the }'],
  [19, '      message: {{ request.name }}', 'starts with {{', 'write "{{ request.name }}"'],
  [19, '      message: {{ request.name }} is bad', 'starts with {{', 'write "{{ request.name }} is bad"'],
  [23, '      - {{ element }}', 'starts with {{', 'write "{{ element }}"'],
  [14, '      kinds: [{{ a }}]', 'starts with {{', 'write "{{ a }}"'],
  [19, '      {{- if .Values.on }}', 'rendered first', 'Helm'],
  [21, '        image: *:latest', 'starts with *', 'write "*:latest"'],
  [23, '      - *', 'starts with *', 'write "*"'],
  [14, '      kinds: [Pod, *]', 'starts with *', 'write "*"'],
  [21, '        replicas: >=2', 'starts with >', 'write ">=2"'],
  [19, '      message: Error: pin it', 'must be quoted', 'write "Error: pin it"'],
  [19, '\tmessage: a', 'tab', 'spaces'],
])('line %i as %j', (line, text, reason, fix) => {
  for (const end of ['\n', '\r\n']) {
    const wanted = { line, reason: expect.stringContaining(reason), fix: expect.stringContaining(fix) };
    expect(errorWith(line, text, end)).toMatchObject(wanted);
  }
});

test('a merge key overrides the keys above it, and not those below', () => {
  const { m } = parseYaml('b: &b {p: 1, q: 1}\nm:\n  p: 2\n  <<: *b\n  q: 2\n');
  expect(m).toEqual({ p: 1, q: 2 });
});

test('a line separator cannot hide a key in a comment', () => {
  expect(() => parseYaml('a: 1 # note\u2028privileged: true\n')).toThrow('line break');
});
