import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest, digestLarge, quickDigest } from '../../src/controllers/framework/digest.ts';
import { formatInSlices, parseInSlices } from '../../src/values/json/slices.ts';
import { formatJson, parseJson } from '../../src/values/json/text.ts';

function finish(work) {
  for (let slices = 1, step = work.next(); ; slices++, step = work.next()) if (step.done) return { ...step, slices };
}

const attempt = (parse) => {
  try {
    return formatJson(parse());
  } catch (error) {
    return error.name === 'TypeError' ? error : 'refused';
  }
};

const key = fc.oneof(fc.constantFrom('0', '10', '9', '01', '__proto__', '4294967295', '"],\\', 'é'), fc.string());
const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(key, fc.integer(), fc.constantFrom(null, true, 1.5)),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.dictionary(key, tie('value'), { maxKeys: 5 }),
  ),
}));

test('parsing in slices agrees with parsing at once, on damaged text too', () => {
  const damage = fc.tuple(
    fc.nat(),
    fc.nat(1),
    fc.constantFrom('', '', ',', '[', ']', '{', '}', '"', ':', '1', ' ', '[]'),
  );
  fc.assert(
    fc.property(json, fc.nat(1), fc.nat(30), damage, (value, indent, sliceLength, [place, removed, added]) => {
      const whole = formatJson(value, indent);
      const at = place % whole.length;
      const bytes = Buffer.from(whole.slice(0, at) + added + whole.slice(at + removed));
      const inSlices = attempt(() => finish(parseInSlices(bytes, { sliceLength })).value);
      expect(inSlices).toBe(attempt(() => parseJson(bytes.toString())));
    }),
    { numRuns: 1000 },
  );
});

test('it keeps large integers, and the limit on nesting', () => {
  const parse = (text) => finish(parseInSlices(Buffer.from(text), { sliceLength: 4 })).value;
  expect(parse('{"a":[1,9007199254740993],"a":[9007199254740995]}')).toEqual({ a: [9007199254740995n] });
  expect(parse('['.repeat(200) + ']'.repeat(200))).toHaveLength(1);
  expect(() => parse('['.repeat(201) + ']'.repeat(201))).toThrow('limit of 200');
});

test('writing and hashing in slices agree with doing so at once', () =>
  fc.assert(
    fc.asyncProperty(json, async (part) => {
      const value = { part, absent: undefined, list: [undefined, 2n ** 60n] };
      let text = '';
      finish(formatInSlices(value, (piece) => (text += piece)));
      expect(text).toBe(formatJson(value));
      expect(await digestLarge(value)).toBe(digest(value));
    }),
  ));

const entries = Array.from({ length: 100_000 }, (_, at) => [`key-${at}`, at]);

test.each([
  ['a long list', { items: entries }],
  ['a wide map', { items: [{ data: Object.fromEntries(entries) }] }],
])('%s takes many slices', (_, value) => {
  expect(finish(parseInSlices(Buffer.from(formatJson(value)))).slices).toBeGreaterThan(20);
  expect(finish(formatInSlices(value, () => {})).slices).toBeGreaterThan(9);
});

test('one long text takes several slices, and a long key is refused', () => {
  const text = '"\\'.repeat(2 << 20);
  const { value, slices } = finish(parseInSlices(Buffer.from(formatJson({ text, big: 2n ** 60n }))));
  expect([value.text === text, value.big, slices > 8]).toEqual([true, 2n ** 60n, true]);
  expect(() => finish(parseInSlices(Buffer.from(formatJson({ [text]: 1 }))))).toThrow('a key is longer');
});

test('a quick digest follows a small part, and the version of one too large to hash at once', () => {
  const at = (resourceVersion, part) => quickDigest({ metadata: { uid: 'a', resourceVersion } }, part);
  expect(at('1', { a: 1 })).toBe(at('2', { a: 1 }));
  expect(at('1', { a: 1 })).not.toBe(at('1', { a: 2 }));
  expect(at('1', entries)).not.toBe(at('2', entries));
});
