import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { Activation, CostLimitError, LazyFields } from '../../src/cel/index.ts';
import { Suspension } from '../../src/runtime/lookups.ts';
import { environment, evaluate, sources } from './evaluate.ts';

const doubled = (start, times) => `[${start}]${'.map(x, [x, x])'.repeat(times)}`;
const ABSORBERS = [
  'X || true',
  'X && false',
  '(object.no || X) || true',
  '[0, 1].exists(i, i == 1 || X)',
  '[0, 1].all(i, i == 0 && X)',
  'cel.bind(unused, X, true)',
];

describe('errors that are set aside', () => {
  const suspension = new Suspension(Promise.resolve());
  const lookup = () => {
    throw suspension;
  };
  const within = environment.extend({ libraries: [{ hostFunctions: { 'lookup(): bool': lookup } }] });

  test.each(ABSORBERS)('%s absorbs a missing key, but no suspended lookup or spent budget', (form) => {
    expect(evaluate(form.replace('X', 'object.missing'))).toBeTypeOf('boolean');
    expect(() => evaluate(form.replace('X', 'lookup()'), {}, within)).toThrow(Suspension);
    expect(() => evaluate(form.replace('X', 'lists.range(20000000) == []'))).toThrow(CostLimitError);
  });
});

describe('the cost budget', () => {
  const object = { items: Array.from({ length: 1000 }, (_, at) => at), text: 'a'.repeat(200_000) };

  test.each([
    ['nested macros', 'object.items.all(a, object.items.all(b, object.items.all(c, true)))'],
    ['absorbed errors', 'object.items.exists(a, object.items.exists(b, b.x))'],
    ['a string that doubles', `[object.text]${'.map(x, x + x)'.repeat(40)}`],
    ['a list that doubles', `[object.items]${'.map(x, x + x)'.repeat(40)}`],
    ['a replacement that squares', "object.text.replace('a', object.text)"],
    ['comparing shared lists', `${doubled(1, 60)} == ${doubled(1, 60)}`],
    ['flattening shared lists', `${doubled(1, 60)}.flatten(100)`],
    ['returning shared lists', doubled('object.text', 60)],
    ['many searches', "object.items.all(a, object.text.matches('a'))"],
  ])('stops %s', (_, source) => {
    expect(() => evaluate(source, object)).toThrow('actual cost limit exceeded (the limit is 10000000)');
  });

  test('belongs to one activation', () => {
    const program = environment.compile('object.text.matches("a")');
    const spend = (activation) => Array.from({ length: 30 }, () => program.evaluate(activation));
    const [first, second] = [0, 1].map(() => new Activation({ object }, sources, undefined));
    expect([...spend(first), ...spend(second)]).not.toContain(false);
    expect(() => spend(first)).toThrow(CostLimitError);
  });
});

describe('the size of an expression', () => {
  test.each([
    ['parentheses', `${'('.repeat(5000)}1${')'.repeat(5000)}`],
    ['a sum', `1${'+1'.repeat(20_000)}`],
    ['a path', `object${'.a'.repeat(20_000)}{}`],
  ])('is bounded for %s', (_, source) => {
    expect(() => environment.compile(source)).toThrow('deeper than the limit of 250');
  });

  test('is bounded in characters', () => {
    expect(() => environment.compile(`'${'a'.repeat(100_000)}'`)).toThrow('longer than the limit of 100000');
  });

  test('allows a long chain of alternatives', () => {
    expect(evaluate(`${'object.a == 0 || '.repeat(2000)}object.a == 1`, { a: 1 })).toBe(true);
  });
});

test('decompression is bounded', () => {
  const data = gzipSync(Buffer.alloc(17 * 1024 * 1024)).toString('base64');
  expect(() => evaluate('gzip.decompress(base64.decode(object.data))', { data })).toThrow('limit of 16777216 bytes');
});

test.each(['__proto__', 'constructor', 'toString'])('%s is an ordinary key', (key) => {
  const tests = `[has(object.${key}), object.?${key}.hasValue(), '${key}' in object, object[?object.key].hasValue()]`;
  expect(evaluate(tests, { key })).toEqual([false, false, false, false]);
  expect(evaluate(tests, JSON.parse(`{"key": "${key}", "${key}": 1}`))).toEqual([true, true, true, true]);
  expect(() => evaluate(`object.${key}`)).toThrow(`no such key: ${key}`);
  expect(JSON.stringify(evaluate('{object.key: {"a": 1.0}}', { key }))).toBe(`{"${key}":{"a":1}}`);
});

test.each(['object.list.length', 'object.text.length', "dyn(quantity('1')).value", 'dyn(1u).typeName'])(
  '%s reaches nothing of the implementation',
  (source) => {
    expect(() => evaluate(source, { list: [], text: '' })).toThrow(/no such key|unsupported index type/);
  },
);

describe('lazy variables', () => {
  function run(definitions, source) {
    let calls = 0;
    const within = environment.extend({
      variables: { variables: 'dyn' },
      libraries: [{ hostFunctions: { 'count(): int': () => ++calls } }],
    });
    const programs = new Map(Object.entries(definitions).map(([name, text]) => [name, within.compile(text)]));
    const bindings = {};
    const activation = new Activation(bindings, sources, undefined);
    bindings.variables = new LazyFields('variables', programs, activation);
    return { value: within.compile(source).evaluate(activation), calls };
  }

  test('are evaluated when read, and once, even if they fail', () => {
    const definitions = { a: 'count()', unread: 'count()', bad: 'count() / 0 == 1' };
    const source = 'variables.a + variables.a == 2 && (variables.bad || variables.bad || true)';
    expect(run(definitions, source)).toEqual({ value: true, calls: 2 });
  });

  test('leave the variables of a running macro alone', () => {
    expect(run({ a: '[7].map(y, y)[0]' }, '[1, 2].map(x, variables.a + x)').value).toEqual([8, 9]);
  });

  test('cannot depend on themselves', () => {
    expect(() => run({ a: 'variables.b', b: 'variables.a' }, 'variables.a')).toThrow('depends on itself');
  });
});
