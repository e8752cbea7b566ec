import { compileJmesPath } from '../../jmespath/compile.ts';
import { FUNCTIONS as ENGINE_FUNCTIONS } from '../../jmespath/functions/index.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isObject, type Json } from '../../values/json.ts';
import { and, binary, choose, isTrue, macro, not, or, TRUE } from '../cel/logic.ts';
import { hasType, isDecimal, matchesGlob } from '../cel/text.ts';
import { call, type Cel, concat, literal, local, method, name, named, select } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { withoutEmptyDefault } from '../value/cases.ts';
import { asList, collect, count, every, itemsOf, keysOf, some, valuesOf } from '../value/sequence.ts';
import {
  addSamples,
  asText,
  BOOLEAN,
  computed,
  constant,
  field,
  INTEGER,
  knownValue,
  NULL,
  orElse,
  STRING,
  asPresent,
  typeOf,
  type TranslatedValue,
} from '../value/value.ts';
import { fits, requireOf } from './arguments.ts';
import { numberFunctions } from './numbers.ts';
import { replaceMatches } from './regex.ts';
import { areRestricted, type FunctionTranslation, joinTexts, listOf, spellValue } from './compose.ts';

const text = (get: Cel): TranslatedValue => computed(get, STRING);
const test = (get: Cel): TranslatedValue => computed(get, BOOLEAN);
const RFC_3339 = '2006-01-02T15:04:05Z07:00';
const BASE64 = '^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$';
const JSON_START = String.raw`^\s*([-0-9"{[]|true|false|null)`;
const IMPURE = /^(?:random|time_now|time_since|is_external_url)/;

/** Wraps a translation that needs a library which the API server does not have. */
function kyvernoOnly(translate: FunctionTranslation): FunctionTranslation {
  return (args, env) => (env.target === 'cel' ? translate(args, env) : refuse('a function that the API server lacks'));
}

function textMethod(methodName: string, result: (get: Cel) => TranslatedValue = text): FunctionTranslation {
  return ([subject, ...rest]) => {
    const args = rest.filter((arg) => arg !== NULL);
    addSamples(
      subject,
      args
        .slice(0, 1)
        .map(knownValue)
        .flatMap((known) => (typeof known === 'string' ? `*${known}*` : [])),
    );
    return result(method(subject.get, methodName, ...args.map(({ get }) => get)));
  };
}

/** Passes the values that the result is compared with on to the argument, so that the self-check tries them there. */
function keepingSamples(translate: FunctionTranslation): FunctionTranslation {
  return (args, env) => ({
    ...translate(args, env),
    shapes: args[0].shapes,
    holdsWildcards: args[0].holdsWildcards,
    isRestricted: args[0].isRestricted,
  });
}

function contains([subject, wanted]: readonly [
  TranslatedValue,
  TranslatedValue,
  ...TranslatedValue[],
]): TranslatedValue {
  const known = knownValue(wanted);
  const inText = (): Cel => {
    addSamples(subject, typeof known === 'string' ? [known, `a${known}b`] : []);
    subject.shapes?.forEach((shape) => shape.add(known === undefined ? [] : [known]));
    return method(subject.get, 'contains', wanted.get);
  };
  if (typeOf(subject) === 'string') return test(inText());
  if (typeOf(subject) === 'unknown')
    return test(choose(hasType(subject.get, 'string'), inText(), binary(wanted.get, 'in', subject.get)));
  return test(
    some(itemsOf(subject), (item) => {
      item.shapes?.forEach((shape) => shape.add(known === undefined ? [] : [known]));
      return binary(item.get, '==', wanted.get);
    }),
  );
}

function length([given]: readonly TranslatedValue[]): TranslatedValue {
  const subject = withoutEmptyDefault(given ?? NULL);
  if (typeOf(subject) !== 'array') return computed(call('size', subject.get), INTEGER);
  const items = itemsOf(subject);
  return { ...computed(count(items), INTEGER), counts: items };
}

function labelMatch([wanted, labels]: readonly [
  TranslatedValue,
  TranslatedValue,
  ...TranslatedValue[],
]): TranslatedValue {
  for (const shape of [...(wanted.shapes ?? []), ...(labels.shapes ?? [])]) shape.field('app');
  const holds = every(keysOf(asPresent(wanted)), ({ get }) =>
    and(binary(get, 'in', labels.get), binary(select(labels.get, get), '==', select(wanted.get, get))),
  );
  return test(holds);
}

function mergeMaps(earlier: TranslatedValue, later: TranslatedValue): TranslatedValue {
  for (const shape of [...(earlier.shapes ?? []), ...(later.shapes ?? [])]) shape.field('app');
  const [first, second, key] = [
    earlier.get,
    later.get.op === 'literal' ? later.get : named('overrides', later.get),
    local('key'),
  ];
  const isLater = binary(key, 'in', second);
  const keys = concat([macro(first, 'filter', key, not(isLater)), macro(second, 'map', key, key)], []);
  const value = choose(isLater, call('dyn', select(second, key)), select(first, key));
  const body: Cel = { op: 'map', entries: [[key, value]] };
  const holdsTexts = (map: TranslatedValue): boolean => {
    const known = knownValue(map);
    if (isObject(known)) return Object.values(known).every((each) => typeof each === 'string');
    return typeOf(field({ ...map, shapes: undefined }, 'sample')) === 'string';
  };
  return computed(
    { op: 'indexed', givesMap: true, target: keys, index: local('i'), local: key, where: TRUE, body },
    { type: 'object', additionalProperties: holdsTexts(earlier) && holdsTexts(later) ? STRING : true },
  );
}

/** Gives the time from `start` to `end`, which by default is now. */
function between(start: TranslatedValue, end: TranslatedValue | undefined): TranslatedValue {
  for (const { shapes = [] } of end ? [start, end] : [start])
    for (const shape of shapes) shape.add(['2001-01-01T00:00:00Z', '2999-01-01T00:00:00Z']);
  const span = {
    from: call('timestamp', start.get),
    to: end ? call('timestamp', end.get) : method(name('time'), 'now'),
  };
  return { ...text(call('string', binary(span.to, '-', span.from))), span };
}

/** CEL cannot catch an error, so under a `default` a text is first tested for the form that a decoder takes. */
function decoder(form: string, decode: (text: Cel) => TranslatedValue): FunctionTranslation {
  return kyvernoOnly(([value], { hasDefault }) => ({
    ...decode(value.get),
    present: hasDefault ? method(value.get, 'matches', literal(form)) : TRUE,
  }));
}

const FUNCTIONS: Readonly<Record<string, FunctionTranslation>> = {
  ...numberFunctions,
  length,
  contains,
  label_match: labelMatch,
  keys: ([map]) => collect(keysOf(map)),
  values: ([map]) => asPresent(valuesOf(map)),
  to_array: ([value]) => asList(value),
  to_string: ([value], env) => ({ ...text(spellValue(value, env)), shapes: value.shapes }),
  to_number: ([value]) => {
    if (typeOf(value) === 'number') return value;
    return {
      get: call('double', value.get),
      present: isDecimal(asText(value)),
      nullable: true,
      schema: { type: 'number' },
    };
  },
  to_boolean: ([value]) => test(call('bool', method(value.get, 'lowerAscii'))),
  to_upper: keepingSamples(textMethod('upperAscii')),
  to_lower: keepingSamples(textMethod('lowerAscii')),
  starts_with: textMethod('startsWith', test),
  ends_with: textMethod('endsWith', test),
  replace_all: textMethod('replace'),
  replace: textMethod('replace'),
  split: textMethod('split', (get) => computed(get, { type: 'array', items: STRING })),
  join: ([separator, items], env) => {
    const parts = items.parts?.flatMap((part) => [separator, part]).slice(1);
    return parts ? joinTexts(parts, env) : text(method(items.get, 'join', separator.get));
  },
  trim_prefix: ([subject, prefix]) =>
    text(
      choose(
        method(subject.get, 'startsWith', prefix.get),
        method(subject.get, 'substring', call('size', prefix.get)),
        subject.get,
      ),
    ),
  truncate: ([subject, size]) =>
    text(
      choose(
        binary(call('size', subject.get), '>', size.get),
        method(subject.get, 'substring', literal(0), size.get),
        subject.get,
      ),
    ),
  equal_fold: ([left, right]) => test(binary(method(left.get, 'lowerAscii'), '==', method(right.get, 'lowerAscii'))),
  pattern_match: ([pattern, subject]) => {
    addSamples(subject, [knownValue(pattern) ?? null]);
    return test(matchesGlob(asText(subject), pattern.get));
  },
  regex_match: ([pattern, subject]) => {
    const known = knownValue(pattern);
    if (typeof known === 'string') subject.shapes?.forEach((shape) => shape.addMatching(known));
    return test(method(asText(subject), 'matches', pattern.get));
  },
  regex_replace_all: ([pattern, subject, template], env) => replaceMatches(pattern, subject, template, false, env),
  regex_replace_all_literal: ([pattern, subject, template], env) =>
    replaceMatches(pattern, subject, template, true, env),
  merge: (maps) => maps.reduce(mergeMaps),
  not_null: (args) =>
    args.reduceRight((rest, first) => ({
      get: choose(first.present, call('dyn', first.get), call('dyn', rest.get)),
      present: or(first.present, rest.present),
      nullable: true,
    })),
  sort: kyvernoOnly(([items]) => ({ ...computed(method(items.get, 'sort'), items.schema), unordered: items })),
  reverse: kyvernoOnly(([items]) =>
    typeOf(items) === 'array' ? computed(method(items.get, 'reverse'), items.schema) : refuse('reverse() of a text'),
  ),
  base64_decode: decoder(BASE64, (encoded) => text(call('string', call('base64.decode', encoded)))),
  base64_encode: kyvernoOnly(([value]) => text(call('base64.encode', call('bytes', value.get)))),
  parse_json: decoder(JSON_START, (json) => computed(call('json.unmarshal', json))),
  parse_yaml: kyvernoOnly(([value]) => computed(call('yaml.parse', value.get))),
  random: kyvernoOnly(([pattern]) => text(call('random', pattern.get))),
  time_now_utc: kyvernoOnly(() => text(call('string', call('timestamp', call('int', method(name('time'), 'now')))))),
  time_to_cron: kyvernoOnly(([time]) => text(method(name('time'), 'toCron', call('timestamp', time.get)))),
  time_add: ([time, span]) =>
    text(call('string', binary(call('timestamp', time.get), '+', call('duration', span.get)))),
  time_before: ([first, second]) => test(binary(call('timestamp', first.get), '<', call('timestamp', second.get))),
  time_after: ([first, second]) => test(binary(call('timestamp', first.get), '>', call('timestamp', second.get))),
  time_since: kyvernoOnly(([layout, start, end]) => {
    if (!['', RFC_3339].includes(String(knownValue(layout)))) refuse('time_since() with a layout other than RFC 3339');
    return between(start, knownValue(end) === '' ? undefined : end);
  }),
  time_diff: ([start, end]) => between(start, end),
};

/** These have a result for null. Any other function of null is an error, as a missing key is in CEL. */
const TAKE_NULL = new Set(['to_string', 'not_null']);

const VARIADIC = new Set(['not_null', 'merge']);

/** These give a sequence, which must be empty where the map is absent. */
const WALK_MAPS = new Set(['keys', 'values']);

export function translateCall(
  functionName: string,
  args: readonly TranslatedValue[],
  env: Environment,
): TranslatedValue {
  const folded = IMPURE.test(functionName) ? undefined : fold(functionName, args);
  if (folded !== undefined) return constant(folded);
  const translate =
    (Object.hasOwn(FUNCTIONS, functionName) && FUNCTIONS[functionName]) || refuse(`the function ${functionName}()`);
  if (args.some(({ isVirtual, values }) => isVirtual && !(values && functionName === 'values')))
    refuse(`${functionName}() of the images variable`);
  const padded = (given: readonly TranslatedValue[]): [TranslatedValue, TranslatedValue, TranslatedValue] =>
    [...given, ...(VARIADIC.has(functionName) ? [] : [NULL, NULL, NULL].slice(given.length))] as [
      TranslatedValue,
      TranslatedValue,
      TranslatedValue,
    ];
  if (TAKE_NULL.has(functionName)) return { ...translate(padded(args), env), isRestricted: areRestricted(args) };
  // `to_array(null)` is `[null]`, in which no test finds anything, so an empty list can stand for it.
  if (functionName === 'to_array' && args[0]?.sequence) return orElse(args[0], []);
  env.needs?.push(...args.map(({ get, present }) => ({ get, present, isArgument: true })));
  if (args.some((arg) => knownValue(arg) === null)) return { ...NULL, nullable: false };
  const { parameters = [], variadic } = ENGINE_FUNCTIONS.get(functionName) ?? {};
  for (const [at, arg] of args.entries())
    if (!arg.isVirtual) requireOf(arg, fits(asPresent(arg), parameters[variadic ? 0 : at] ?? 'any'), env);
  const result = translate(
    padded(args.map((arg) => (WALK_MAPS.has(functionName) ? arg : arg.sequence ? orElse(arg, []) : asPresent(arg)))),
    env,
  );
  const present = and(...args.map((arg) => arg.present));
  const isRestricted = result.isRestricted ?? areRestricted(args);
  if (isTrue(present)) return { ...result, isRestricted };
  return { ...result, isRestricted, present: and(present, result.present), nullable: false };
}

function fold(functionName: string, args: readonly TranslatedValue[]): Json | undefined {
  const known = knownValue(listOf(args.filter(({ isVirtual }) => !isVirtual)));
  if (!Array.isArray(known) || known.length < args.length) return undefined;
  try {
    return compileJmesPath(`${functionName}(${args.map((_, at) => `[${at}]`).join(', ')})`).run(known, {
      now: () => 0,
      random: () => 0,
    });
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}
