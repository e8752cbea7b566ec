import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/values/time/duration.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { formatQuantity, parseQuantity } from '../../src/values/quantity.ts';
import { randomText } from '../../src/values/text/random.ts';
import { parseVersion, parseVersionRange } from '../../src/values/semver.ts';
import { parseTimeLayout } from '../../src/values/time/layout.ts';
import { formatRfc3339, parseRfc3339 } from '../../src/values/time.ts';
import { decodeCertificate } from '../../src/values/x509.ts';
import { fuzzOptions } from './options.ts';

const madeOf = (parts) => fc.array(fc.constantFrom(...parts.split('~')), { maxLength: 7 }).map((list) => list.join(''));
const check = (...args) => fc.assert(fc.property(...args), fuzzOptions);

function expectResultOrRefusal(read, type) {
  try {
    expect(typeof read()).toBe(type);
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
  }
}

test('a quantity keeps its amount through its canonical form', () => {
  check(fc.stringMatching(/^[+-]?\d{1,22}(\.\d{0,12})?([numkMGTPE]|[KMGTPE]i|e-?\d{1,2})?$/), (text) => {
    const quantity = parseQuantity(text);
    expect(parseQuantity(formatQuantity(quantity)).nanos).toBe(quantity.nanos);
  });
});

test('a duration survives being written', () => {
  check(
    fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
    (nanos) => parseDuration(formatDuration(nanos)) === nanos,
  );
});

test('a time survives being written, by either reader', () => {
  check(fc.integer(), fc.integer({ min: -720, max: 840 }), (seconds, minutes) => {
    const time = { nanos: BigInt(seconds) * 1_000_000_000n, offset: minutes * 60 };
    expect(parseRfc3339(formatRfc3339(time))).toEqual(time);
    expect(parseTimeLayout('2006-01-02T15:04:05Z07:00', formatRfc3339(time))).toEqual(time);
  });
});

test('near misses give a value or nothing', () => {
  check(madeOf('0~1~99999~.~-~+~e~E~i~Ki~m~s~h~x~ ~>=~||~1.2.3'), (text) => {
    expect(['bigint', 'undefined']).toContain(typeof parseQuantity(text)?.nanos);
    expect(['bigint', 'undefined']).toContain(typeof parseDuration(text));
    expect(['boolean', 'undefined']).toContain(typeof parseVersionRange(text)?.(parseVersion('1.2.3')));
  });
});

test('any layout gives a time or a clear error', () => {
  const text = madeOf('2006~01~_2~002~Jan~Mon~MST~15~3~05~.000~,999~PM~Z07:00~-07~ ~:~99');
  check(text, text, (layout, other) => {
    for (const value of [layout, other]) expectResultOrRefusal(() => parseTimeLayout(layout, value).nanos, 'bigint');
  });
});

test('any pattern gives a random text or a clear error', () => {
  check(madeOf('a~(~)~(?:~(?i)~|~*~?~{2}~{1,}~[~]~[^a]~\\~\\d~\\Q~\\E~.~^'), (pattern) =>
    expectResultOrRefusal(() => randomText(pattern, () => 0.3), 'string'),
  );
});

test('a damaged certificate is decoded or refused', () => {
  const lines = readFileSync(new URL('../values/certificates/authority.pem', import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const der = Buffer.from(lines.slice(1, -1).join(''), 'base64');
  check(fc.nat(der.length - 1), fc.nat(255), (at, byte) => {
    const pem = [lines[0], Buffer.from(der.with(at, byte)).toString('base64'), lines.at(-1)].join('\n');
    expectResultOrRefusal(() => decodeCertificate(pem), 'object');
  });
});
