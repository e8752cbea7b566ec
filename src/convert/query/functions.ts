import { compileJmesPath } from '../../jmespath/compile.ts';
import { EvaluationError } from '../../values/errors.ts';
import type { Json } from '../../values/json.ts';
import { and, binary, choose, isTrue, or } from '../cel/logic.ts';
import { hasType, isDecimal, matchesGlob } from '../cel/text.ts';
import { call, type Cel, concat, literal, method, name, select } from '../cel/tree.ts';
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
  INTEGER,
  knownValue,
  NULL,
  orElse,
  STRING,
  sure,
  typeOf,
  type Value,
} from '../value/value.ts';
import { numberFunctions } from './numbers.ts';
import { joinTexts, listOf, spellValue } from './template.ts';

export type Translation = (args: readonly [Value, Value, Value, ...Value[]], env: Environment) => Value;

const text = (get: Cel): Value => computed(get, STRING);
const test = (get: Cel): Value => computed(get, BOOLEAN);
const IMPURE = /^(?:random|time_now|time_since|is_external_url)/;

/** Wraps a translation that needs a library which the API server does not have. */
function kyvernoOnly(translate: Translation): Translation {
  return (args, env) => (env.target === 'cel' ? translate(args, env) : refuse('a function that the API server lacks'));
}

function textMethod(method_: string, result: (get: Cel) => Value = text): Translation {
  return ([subject, ...rest]) => {
    const args = rest.filter((arg) => arg !== NULL);
    addSamples(
      subject,
      args
        .slice(0, 1)
        .map(knownValue)
        .flatMap((known) => (typeof known === 'string' ? `*${known}*` : [])),
    );
    return result(method(subject.get, method_, ...args.map(({ get }) => get)));
  };
}

/** Samples of the result are samples of the argument too, as for a change of case. */
function keepingSamples(translate: Translation): Translation {
  return (args, env) => ({ ...translate(args, env), shapes: args[0].shapes, wild: args[0].wild });
}

function regexReplace(replacement: (template: string) => string): Translation {
  return kyvernoOnly(([pattern, subject, template]) => {
    const known = knownValue(template);
    if (typeof known !== 'string') refuse('a replacement for a regular expression that is not a constant');
    return text(replaceMatches(asText(subject), pattern, replacement(known)));
  });
}

/** Kyverno 1.17 has no `regex.replace`, so this is done with `findAll`, which serves where no group is used. */
function replaceMatches(subject: Cel, pattern: Value, replacement: string): Cel {
  const source = knownValue(pattern);
  if (typeof source !== 'string' || /\$\{?\w/.test(replacement))
    refuse('a group in the replacement for a regular expression');
  if (!/^\^|(?:\$|\.[*+])$/.test(source) || source.includes('|'))
    refuse('the replacement of a regular expression that may match twice');
  const found = method(subject, 'find', pattern.get);
  const size = (of: Cel): Cel => call('size', of);
  const replaced = source.startsWith('^')
    ? concat([literal(replacement), method(subject, 'substring', size(found))])
    : concat([method(subject, 'substring', literal(0), binary(size(subject), '-', size(found))), literal(replacement)]);
  return choose(method(subject, 'matches', pattern.get), replaced, subject);
}

function contains([subject, wanted]: readonly [Value, Value, ...Value[]]): Value {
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

function length([given]: readonly Value[]): Value {
  const subject = withoutEmptyDefault(given ?? NULL);
  if (typeOf(subject) !== 'array') return computed(call('size', subject.get), INTEGER);
  const items = itemsOf(subject);
  return { ...computed(count(items), INTEGER), counts: items };
}

function labelMatch([wanted, labels]: readonly [Value, Value, ...Value[]]): Value {
  for (const shape of [...(wanted.shapes ?? []), ...(labels.shapes ?? [])]) shape.field('app');
  const holds = every(keysOf(sure(wanted)), ({ get }) =>
    and(binary(get, 'in', labels.get), binary(select(labels.get, get), '==', select(wanted.get, get))),
  );
  return test(holds);
}

const FUNCTIONS: Readonly<Record<string, Translation>> = {
  ...numberFunctions,
  length,
  contains,
  label_match: labelMatch,
  keys: ([map]) => collect(keysOf(map)),
  values: ([map]) => sure(valuesOf(map)),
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
  regex_replace_all: regexReplace((template) => template),
  regex_replace_all_literal: regexReplace((template) =>
    /\$\{?\w/.test(template) ? refuse('a $ in a replacement') : template,
  ),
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
  base64_decode: kyvernoOnly(([value]) => text(call('string', call('base64.decode', value.get)))),
  base64_encode: kyvernoOnly(([value]) => text(call('base64.encode', call('bytes', value.get)))),
  parse_json: kyvernoOnly(([value]) => computed(call('json.unmarshal', value.get))),
  parse_yaml: kyvernoOnly(([value]) => computed(call('yaml.parse', value.get))),
  random: kyvernoOnly(([pattern]) => text(call('random', pattern.get))),
  time_now_utc: kyvernoOnly(() => text(call('string', call('timestamp', call('int', method(name('time'), 'now')))))),
  time_to_cron: kyvernoOnly(([time]) => text(method(name('time'), 'toCron', call('timestamp', time.get)))),
  time_add: ([time, span]) =>
    text(call('string', binary(call('timestamp', time.get), '+', call('duration', span.get)))),
  time_before: ([first, second]) => test(binary(call('timestamp', first.get), '<', call('timestamp', second.get))),
  time_after: ([first, second]) => test(binary(call('timestamp', first.get), '>', call('timestamp', second.get))),
  time_since: kyvernoOnly(([layout, start, end]) => {
    if (knownValue(layout) !== '') refuse('time_since() with a layout');
    start.shapes?.forEach((shape) => shape.add(['2001-01-01T00:00:00Z', '2999-01-01T00:00:00Z']));
    const until = knownValue(end) === '' ? method(name('time'), 'now') : call('timestamp', end.get);
    const span = binary(until, '-', call('timestamp', start.get));
    return { ...text(call('string', span)), duration: span };
  }),
};

/** These have a result for null. Any other function of null is an error, as a missing key is in CEL. */
const TAKE_NULL = new Set(['to_string', 'not_null']);

/** These give a sequence, which must be empty where the map is absent. */
const WALK_MAPS = new Set(['keys', 'values']);

export function translateCall(function_: string, args: readonly Value[], env: Environment): Value {
  const folded = IMPURE.test(function_) ? undefined : fold(function_, args);
  if (folded !== undefined) return constant(folded);
  const translate =
    (Object.hasOwn(FUNCTIONS, function_) && FUNCTIONS[function_]) || refuse(`the function ${function_}()`);
  if (args.some(({ isVirtual, values }) => isVirtual && !(values && function_ === 'values')))
    refuse(`${function_}() of the images variable`);
  const padded = (given: readonly Value[]): [Value, Value, Value] =>
    [...given, ...(function_ === 'not_null' ? [] : [NULL, NULL, NULL].slice(given.length))] as [Value, Value, Value];
  if (TAKE_NULL.has(function_)) return translate(padded(args), env);
  if (args.some((arg) => knownValue(arg) === null)) return { ...NULL, nullable: false };
  const result = translate(
    padded(args.map((arg) => (WALK_MAPS.has(function_) ? arg : arg.sequence ? orElse(arg, []) : sure(arg)))),
    env,
  );
  const present = and(...args.map((arg) => arg.present));
  return isTrue(present) ? result : { ...result, present: and(present, result.present), nullable: false };
}

function fold(function_: string, args: readonly Value[]): Json | undefined {
  const known = knownValue(listOf(args.filter(({ isVirtual }) => !isVirtual)));
  if (!Array.isArray(known) || known.length < args.length) return undefined;
  try {
    return compileJmesPath(`${function_}(${args.map((_, at) => `[${at}]`).join(', ')})`).run(known, {
      now: () => 0,
      random: () => 0,
    });
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}
