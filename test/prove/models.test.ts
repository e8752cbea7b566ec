// Functions whose models see through an unknown call. Each has a pair that is proved and a near one that is not.
import { expect, test } from 'vitest';
import { compare } from '../../src/prove/prove.ts';
import { NUMBER_SYNTAX } from '../../src/prove/logic/text.ts';
import { formatDouble } from '../../src/cel/values/numbers.ts';
import { compileRegex } from '../../src/values/text/regex.ts';
import { matchWildcard } from '../../src/values/text/wildcard.ts';
import { cel, classic, deny, matchesGlob } from './policies.ts';

const verdictOn = (a, b) => compare([{ value: a }], [{ value: b }], { operations: ['CREATE'] }).verdict;

function textsOf(alphabet, length) {
  return length === 0 ? [''] : ['', ...textsOf(alphabet, length - 1).flatMap((text) => alphabet.map((c) => c + text))];
}

test('the regular expression that is built from a wildcard matches the same texts', () => {
  const texts = textsOf(['\\', 'E', '\n', '😀'], 3);
  const differing = textsOf(['\\', 'E', 'Q', '*', '?', '😀'], 4).filter((glob) => {
    const body = glob.replaceAll('\\E', '\\E\\\\E\\Q').replaceAll('*', '\\E.*\\Q').replaceAll('?', '\\E.\\Q');
    const regex = compileRegex(`(?s)^\\Q${body}\\E$`);
    return [glob, ...texts].some((text) => regex.test(text) !== matchWildcard(glob, text));
  });
  expect(differing).toEqual([]);
});

test('a wildcard from the request is the same in both languages, but only if every step of it is there', () => {
  const original = classic(deny('db.test', 'Equals', "{{ request.object.spec.externalName || '' }}"), 'Service');
  const rewrite = `!${matchesGlob("'db.test'", "object.?spec.?externalName.orValue('')")}`;
  expect(verdictOn(original, cel(rewrite, 'services'))).toBe('proved');
  expect(verdictOn(original, cel(rewrite.replace('db.test', 'db.tests'), 'services'))).toBe('refuted');
  const changes = [
    ['^', ''],
    ['E$', 'E'],
    ['.*', '.+'],
    ["'?'", "'!'"],
    [String.raw`.replace(r'\E', r'\E\\E\Q')`, ''],
    [String.raw`.*\Q')`, String.raw`.*\Q', 1)`],
  ];
  for (const [from, to] of changes) {
    const changed = rewrite.replace(from, () => to);
    expect(verdictOn(original, cel(changed, 'services')), changed).not.toBe('proved');
  }
});

test('sorting changes no membership, but it changes the order', () => {
  const names = 'request.object.spec.containers[].name';
  const pair = (write, operator, value) =>
    [names, `sort(${names})`].map((list) => classic(deny(`{{ ${write(list)} }}`, operator, value)));
  expect(verdictOn(...pair(String, 'AnyIn', ['db']))).toBe('proved');
  expect(verdictOn(...pair((list) => `${list} | [0]`, 'Equals', 'db'))).not.toBe('proved');
  expect(verdictOn(...pair((list) => `join('-', ${list})`, 'Equals', 'a-b'))).not.toBe('proved');
});

test('a sum of sizes counts the items of all the lists', () => {
  const ports = 'object.spec.containers.map(c, size(c.?ports.orValue([]))).sum()';
  const none = cel('object.spec.containers.all(c, size(c.?ports.orValue([])) == 0)');
  expect(verdictOn(cel(`${ports} == 0`), none)).toBe('proved');
  expect(verdictOn(cel(`${ports} <= 1`), none)).not.toBe('proved');
});

test('a joined text holds a character if a part does, while a longer piece may lie across two parts', () => {
  const [name, namespace] = ['object.metadata.name', 'request.namespace'];
  const pair = (piece) => [
    cel(`!(${name} + ${namespace}).contains('${piece}')`, 'services'),
    cel(`!${name}.contains('${piece}') && !${namespace}.contains('${piece}')`, 'services'),
  ];
  expect(verdictOn(...pair('z'))).toBe('proved');
  expect(verdictOn(...pair('zq'))).not.toBe('proved');
});

test('a number, a list or a map that is read as text has the form of one', () => {
  const pair = (regex) => [
    classic(
      deny(`{{ regex_match('${regex}', to_string(request.object.spec.size)) }}`, 'Equals', false),
      'example.org/v1/Widget',
    ),
    cel(`string(object.spec.size).matches('${regex}')`, 'widgets', 'example.org'),
  ];
  expect(verdictOn(...pair('^[0-9]+ items$'))).toBe('proved');
  // CEL writes 0.00001 as 1e-05, and cannot write a list.
  expect(verdictOn(...pair('^[0-9.]+$'))).not.toBe('proved');
  expect(verdictOn(...pair(' items'))).not.toBe('proved');
  const numbers = [0, -3, 0.5, -1e-5, 1.5e-7, 1_234_567.5, 1e21, -1.5e300];
  for (const text of numbers.flatMap((number) => [String(number), formatDouble(number)]))
    expect(text).toMatch(new RegExp(NUMBER_SYNTAX));
});
