import { describe, expect, test } from 'vitest';
import { compileJmesPath, MissingKeyError, Root } from '../../src/jmespath/compile.ts';
import { EvaluationError } from '../../src/values/errors.ts';

const data = {
  a: { one: 1, nothing: null, no: false, 'x-y': 'z' },
  list: [{ x: 1, y: { z: 1 } }, { x: 2 }, { y: null }, null, 3],
  map: { q: { x: 2 }, p: { x: 1 } },
  nested: [[{ x: 1 }], [{ y: 2 }]],
  big: 9007199254740993n,
};
const run = (text, value = data) => compileJmesPath(text).run(value, { now: () => 0, random: () => 0 });

test.each([
  ['a."x-y"', 'z'],
  ['list[-1]', 3],
  ['list[*].x', [1, 2]],
  ['list[::-1].x', [2, 1]],
  ['list[1:-2]', [{ x: 2 }, { y: null }]],
  ['list[?x > `1`].x | [0]', 2],
  ['list[?!x]', [{ y: null }, 3]],
  ['nested[][].x', [1]],
  ['nested[*][*].x', [[1], []]],
  ['map.*.x', [1, 2]],
  ['a.[one, absent]', [1, null]],
  ['{k: a.one, j: absent}', { k: 1, j: null }],
  ["a.no || absent || 'default'", 'default'],
  ['`0` && `[]`', []],
  ['map.p == `{"x": 1}`', true],
  ["'b' > 'a'", null],
  ['big > `9007199254740992`', true],
  ["'a\\'b\\c'", "a'b\\c"],
])('%s', (text, result) => expect(run(text)).toEqual(result));

describe('a missing key', () => {
  test.each(['absent', 'a.absent.x', 'absent[0]', 'list[1].absent', 'a && absent', 'absent.[x]', 'absent.length(@)'])(
    'is an error in %s',
    (text) => expect(() => run(text)).toThrow(new MissingKeyError('absent')),
  );

  test.each([
    'a.nothing.absent',
    'list.absent',
    'list[9].absent',
    'a.no || absent',
    'absent && a',
    'a | absent',
    'absent[*]',
    'absent[]',
    'absent[0:1]',
    'absent[?x]',
    'absent.*',
    'not_null(absent)',
    "split(absent, ',')[]",
  ])('is null in %s', (text) => expect(run(text)).toBeNull());
});

test('keys of Object.prototype are ordinary keys', () => {
  expect(() => run('a.constructor')).toThrow(MissingKeyError);
  expect(run("[list.length, a.__proto__, lookup(a, 'toString')]")).toEqual([null, null, null]);
  for (const text of ['{__proto__: a}', 'merge(`{"__proto__": 1}`)', "object_from_lists(['__proto__'], [a])"]) {
    expect(Object.keys(run(text))).toEqual(['__proto__']);
  }
});

describe('a lazy root', () => {
  const rootOf = (get) =>
    new (class extends Root {
      get = get;
      all = () => ({ whole: true });
    })();

  test('is asked only for what is read', () => {
    const asked = [];
    const root = rootOf((name) => (asked.push(name), data[name]));
    expect(run('a.one || list', root)).toBe(1);
    expect(asked).toEqual(['a']);
    expect(run('keys(@)', root)).toEqual(['whole']);
  });

  test.each(['x[]', 'x[?y]', 'x.*', "x || 'default'", 'length(x)[]'])('fails %s when it fails', (text) => {
    const refused = rootOf(() => {
      throw new EvaluationError('lookup refused');
    });
    expect(() => run(text, refused)).toThrow('lookup refused');
    expect(() =>
      run(
        text,
        rootOf(() => run('length(a.one)')),
      ),
    ).toThrow('Invalid type');
  });
});

test.each([
  ['a.b-c', '-', 'double quotes'],
  ['a > 10', '10', 'backticks'],
  ['a == `text`', '`text`', 'single quotes'],
  ['lenght(a)', 'lenght', 'did you mean length?'],
  ['a || split(b)', 'split(b)', 'split(string, string)'],
  ['sort_by(a, b)', 'b', 'put & before it'],
  ["a == 'open", "'open", ''],
  ['a[', '', ''],
])('%s is refused at %j', (text, underlined, fix) => {
  const error = faultOf(() => compileJmesPath(text));
  expect(text.slice(error.span.start, error.span.end)).toBe(underlined);
  expect(error.fix ?? '').toContain(fix);
});

test.each([
  ['nesting', '('.repeat(100_000), 'deeper than the limit of 500'],
  ['a chain', `a${'.a'.repeat(100_000)}`, 'deeper than the limit of 500'],
  ['length', `'${'a'.repeat(2 ** 20)}'`, 'longer than the limit of 1048576'],
  ['doubling by sharing', `a${' | [@, @]'.repeat(60)}`, 'limit of 10000000 steps'],
  ['doubling a list', `a${' | [@, @][]'.repeat(60)}`, 'limit of 10000000 steps'],
  ['squaring a text', `('aaaa'${" | replace_all(@, 'a', @)".repeat(6)})[]`, 'limit of 16777216 characters'],
])('%s is bounded', (_, text, message) => expect(() => run(text)).toThrow(message));

function faultOf(act) {
  try {
    return act();
  } catch (error) {
    return error;
  }
}
