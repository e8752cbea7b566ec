import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Activation, CelCompileError, toJson } from '../../src/cel/index.ts';
import { kyvernoLibraries } from '../../src/cel/libraries/bundles.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { environment, evaluate, sources } from '../cel/evaluate.ts';
import { fuzzOptions } from './options.ts';

/** A value, or an error of the kind that is reported to the user. */
function outcome(source, object, options) {
  try {
    const program = environment.compile(source, options);
    return { value: toJson(program.evaluate(new Activation({ object }, sources, undefined))) };
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
    if (error instanceof CelCompileError) {
      expect(error.span.start).toBeGreaterThanOrEqual(0);
      expect(error.span.end).toBeLessThanOrEqual(source.length);
    }
    return { error: error.message };
  }
}

const TOKENS = `object . .? [ [? ] ( ) { } , : ? + - * / % ! == < && || in has all map x a 0 1 1u 1.5 1e999 0x ' " ''' r b \\ \\u12 \` null true Object cel.bind //`;

test('any text is a program or a located error', () => {
  const soup = fc
    .array(fc.constantFrom(...TOKENS.split(' '), ' ', '\n'), { maxLength: 12 })
    .map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.oneof(soup, soup, fc.string({ unit: 'binary' })), fc.jsonValue(), (source, object) => {
      expect(outcome(source, object)).toBeDefined();
    }),
    { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 5 },
  );
});

test('any string survives quoting', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => {
      expect(evaluate(evaluate('strings.quote(object)', text))).toBe(text);
    }),
    fuzzOptions,
  );
});

const anyText = ['object.text', 'object.text', "''", "'%s %.2f %e'", "'(a)|'", "'Asia/Tokyo'", "'::1/8'", "'{a: [1]}'"];
const SAMPLES = {
  int: ['0', '-1', '3', '9223372036854775807', '-9223372036854775808'],
  uint: ['0u', '18446744073709551615u'],
  double: ['0.0', '-2.5', '1e308', "double('NaN')", '1.0 / 0.0'],
  bool: ['true', 'false'],
  string: anyText,
  pattern: anyText,
  bytes: ["b''", "b'\\x1f\\x8b\\xff'", "gzip.compress('a')"],
  timestamp: ['timestamp(0)', "timestamp('0001-01-01T00:00:00Z')", "timestamp('9999-12-31T23:59:59Z')"],
  duration: ["duration('0')", "duration('-2562047h')"],
  list: ['[]', '[object.value, object.text]', '[[1], [2]]', '[1.5, 2.0]', '[optional.none()]', '[dyn(1), dyn(null)]'],
  map: ['{}', '{1: 2}'],
  optional: ['object.?value', 'object.?missing'],
  'kubernetes.Quantity': ['quantity(object.text)', "quantity('1e900')", "quantity('-1n')"],
  'kubernetes.Semver': ['semver(object.text, true)', "semver('1.2.3-a')"],
  'kubernetes.URL': ['url(object.text)', "url('/' + object.text)", "url('a://' + object.text)"],
  'kubernetes.NamedFormat': ['format.uri()', 'format.datetime()', 'format.qualifiedName()'],
  'net.IP': ["ip('::1')", "ip('10.0.0.1')"],
  'net.CIDR': ["cidr('::/0')", "cidr('10.0.0.1/8')"],
  'kyverno.image': ['image(object.text)', "image('nginx')"],
};
const everything = fc.constantFrom('object.value', 'null', ...Object.values(SAMPLES).flat());

function callOf(signature) {
  const [, receiver, name, list] = /^(?:<(.+)>\.)?([^(]+)\((.*)\): /.exec(signature);
  const outer = (types) =>
    types
      .replace(/\([^()]*\)/g, '')
      .replace(/\([^()]*\)/g, '')
      .split(', ')
      .filter(Boolean);
  const argument = (type) =>
    SAMPLES[type] ? fc.oneof({ arbitrary: fc.constantFrom(...SAMPLES[type]), weight: 5 }, everything) : everything;
  return fc.tuple(...outer(`${receiver ?? ''}, ${list}`).map(argument)).map((values) => {
    const args = values.map((value) => `dyn(${value})`);
    if (/^_|_$/.test(name)) return name.replaceAll('_', () => args.shift());
    if (name === '@in') return args.join(' in ');
    return `${receiver ? `${args.shift()}.` : ''}${name}(${args.join(', ')})`;
  });
}

test('any function, given anything, gives a value or an error, whether or not it is type-checked', () => {
  const signatures = kyvernoLibraries.flatMap((library) =>
    Object.keys({ ...library.functions, ...library.hostFunctions }),
  );
  const text = fc.oneof(fc.string(), fc.string({ unit: fc.constantFrom(...'019.:/-+%[]?=&efKi😀\\') }));
  fc.assert(
    fc.property(fc.oneof(...signatures.map(callOf)), fc.record({ text, value: fc.jsonValue() }), (source, object) => {
      const checked = outcome(source, object);
      if ('value' in checked) expect(outcome(source, object, { unchecked: true })).toEqual(checked);
    }),
    { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 10 },
  );
});
