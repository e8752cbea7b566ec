// The JMESPath functions. Those that are not listed here are unknown functions, which run the engine's own code.
import type { JmesPathFunction } from '../../jmespath/functions/definition.ts';
import { FUNCTIONS } from '../../jmespath/functions/index.ts';
import { QueryState } from '../../jmespath/run.ts';
import type { Json } from '../../values/json.ts';
import { formatGoJson } from '../../values/text/go-format.ts';
import { call, totalCall } from '../logic/calls.ts';
import { equalCases, isSubmap, sizeOf } from '../logic/equality.ts';
import { all, any, FALSE, TRUE, truth } from '../logic/formula.ts';
import { every, itemAt, itemsOf, listOf, literalList, some } from '../logic/lists.ts';
import { entriesOf, entryOf, keysOf, valuesOf, withFields } from '../logic/maps.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { split } from '../logic/split.ts';
import {
  changeCase,
  concatenate,
  hasAffix,
  isRegex,
  matchesRegex,
  matchesWildcard,
  numberText,
} from '../logic/text.ts';
import type { Cases, Formula, Place, Shape, TermType } from '../logic/types.ts';
import {
  bind,
  bindAll,
  boolean,
  choose,
  constant,
  failure,
  holds,
  isConstant,
  isNumber,
  known,
  literalOf,
  mapOf,
  NOW,
  NULL,
  only,
  orElse,
  typeOf,
} from '../logic/value.ts';

/** Gives undefined where it has no model for these arguments. They already have the declared types. */
type Model = (place: Place, ...args: never[]) => Cases | undefined;

export const IMAGE_SETTINGS = { defaultRegistry: 'docker.io', spellDefaultRegistry: true };

const TEXTS = { type: 'array', items: { type: 'string' } } as const;
const RESULT_TYPES: Readonly<Record<string, TermType[]>> = {
  bool: ['boolean'],
  string: ['string'],
  'array[string]': ['list'],
};
const NEVER_FAILING = new Set(['split', 'trim', 'trim_prefix', 'join', 'to_number', 'equal_fold']);

function run({ variadic, call: compute }: JmesPathFunction, args: unknown[]): Json {
  const state = new QueryState({ now: () => NOW, random: () => 0 }, IMAGE_SETTINGS);
  return variadic ? compute(args, state) : compute(...args, state);
}

/** Gives a value as `{{ }}` writes it into a text. */
export function asText(value: Shape, place: Place): Shape {
  if (typeOf(value) === 'string') return value;
  if (value.kind === 'term' && isNumber(value)) return numberText(value, place);
  return totalCall(
    'string',
    {
      name: 'json text',
      run: (json: Json) => formatGoJson(json),
      place: naming(place, 'a list or a map read as text'),
      hints: typeOf(value) === 'list' || typeOf(value) === 'map' ? { syntax: '^[[{]' } : {},
    },
    [value],
  );
}

function caseModel(name: string): Model {
  const change = (text: string): string => run(FUNCTIONS.get(name) as JmesPathFunction, [text]) as string;
  return (place, text: Shape) => only(changeCase(name, change, text, place));
}

const MODELS: Readonly<Record<string, Model>> = {
  length: (place, value: Shape) => only(sizeOf(value, place)),
  contains: (place, whole: Shape, part: Shape) => {
    if (typeOf(whole) === 'list') return boolean(some(itemsOf(whole), (item) => equalCases(item, only(part), place)));
    return boolean(typeOf(part) === 'string' ? hasAffix('includes', whole, part, place) : FALSE);
  },
  starts_with: (place, text: Shape, part: Shape) => boolean(hasAffix('startsWith', text, part, place)),
  ends_with: (place, text: Shape, part: Shape) => boolean(hasAffix('endsWith', text, part, place)),
  regex_match: (place, pattern: Shape, text: Shape) => {
    const regex = literalOf(pattern);
    return isRegex(regex) ? boolean(matchesRegex(asText(text, place), regex)) : undefined;
  },
  pattern_match: (place, pattern: Shape, text: Shape) => boolean(matchesWildcard(pattern, asText(text, place), place)),
  label_match: (place, wanted: Shape, labels: Shape) => boolean(isSubmap(wanted, labels, place)),
  keys: (_, map: Shape) => only(listOf(keysOf(map))),
  values: (_, map: Shape) => only(listOf(valuesOf(map))),
  items: (_, map: Shape, keyName: Shape, valueName: Shape) => {
    const [key, value] = [literalOf(keyName), literalOf(valueName)];
    if (typeOf(map) !== 'map' || key === undefined || value === undefined) return undefined;
    return only(listOf(entriesOf(map, (name, entry) => only(mapOf({ [key]: only(name), [value]: entry })))));
  },
  lookup: (_, map: Shape, key: Shape) =>
    typeOf(map) === 'map' && typeOf(key) === 'string' ? orElse(entryOf(map, key), NULL) : undefined,
  merge: (_, map: Shape, ...others: Shape[]) => {
    const changes = others.map((other) => {
      if (other.kind === 'constant')
        return Object.entries(other.value as object).map(([key, value]) => [key, known(value)] as const);
      return other.kind === 'map' &&
        !other.base &&
        [...other.fields.values()].flat().every(({ shape }) => shape.kind !== 'absent')
        ? [...other.fields]
        : undefined;
    });
    return changes.includes(undefined)
      ? undefined
      : only(
          withFields(
            map,
            changes.flatMap((each) => each ?? []),
          ),
        );
  },
  not_null: (_, ...values: Shape[]) => only(values.find((value) => !isConstant(value, null)) ?? constant(null)),
  to_array: (_, value: Shape) => (typeOf(value) === 'list' ? only(value) : literalList([only(value)])),
  to_string: (place, value: Shape) => only(asText(value, place)),
  to_number: (_, value: Shape) => (isNumber(value) ? only(value) : typeOf(value) === 'string' ? undefined : NULL),
  type: (_, value: Shape) =>
    known(isNumber(value) ? 'number' : ({ list: 'array', map: 'object' }[typeOf(value) as string] ?? 'string')),
  split: (place, text: Shape, separator: Shape) => split(text, separator, place),
  sort: (place, list: Shape) => {
    const sort = (items: Json): Json => run(FUNCTIONS.get('sort') as JmesPathFunction, [items]);
    const signature = { name: 'sort', run: sort, place: naming(place, 'sort()'), hints: { reordered: list } };
    return only(totalCall('list', signature, [list]));
  },
  to_upper: caseModel('to_upper'),
  to_lower: caseModel('to_lower'),
  join: (place, separator: Shape, list: Shape) => {
    if (list.kind !== 'list' || !list.isLiteral) return undefined;
    return bindAll(
      list.segments.map((_, at) => itemAt(list, at) as Cases),
      (parts) =>
        parts.every((part) => typeOf(part) === 'string')
          ? only(concatenate(parts.flatMap((part) => [separator, part]).slice(1), place))
          : NULL,
    );
  },
};

function hasType(value: Shape, type: string): Formula {
  const [, items] = /^array\[(\w+)\]$/.exec(type) ?? [];
  if (items)
    return typeOf(value) === 'list'
      ? every(itemsOf(value), (item) => holds(item, (shape) => hasType(shape, items)))
      : FALSE;
  if (type === 'any') return TRUE;
  return truth(
    type === 'number' ? isNumber(value) : typeOf(value) === ({ object: 'map', array: 'list' }[type] ?? type),
  );
}

export function callFunction(name: string, args: readonly Cases[], place: Place): Cases {
  const definition = FUNCTIONS.get(name);
  if (!definition || name === 'random' || name === 'is_external_url') throw new Unsupported(place, `${name}()`);
  const { parameters, variadic, returns } = definition;
  // Each argument is checked as soon as it is evaluated, so an earlier one of the wrong type hides a later error.
  const checked = args.slice(0, variadic ? undefined : parameters.length).map((arg, at) =>
    bind(arg, (value) => {
      const types = (parameters[variadic ? 0 : at] as string).split('|');
      return choose(
        any(types.map((type) => hasType(value, type))),
        () => only(value),
        () => failure('argument'),
      );
    }),
  );
  return bindAll(checked, (values) => {
    const isKnown = all(values.map(({ kind }) => truth(kind === 'constant'))) === TRUE;
    const modelled = isKnown ? undefined : MODELS[name]?.(place, ...(values as never[]));
    const signature = {
      name,
      run: (...given: unknown[]) => run(definition, given),
      place: naming(place, `${name}()`),
      types: RESULT_TYPES[returns],
      schema: returns === 'array[string]' ? TEXTS : undefined,
      isTotal: NEVER_FAILING.has(name) || name.startsWith('time_now'),
      isImpure: /^time_(?:now|since)/.test(name),
    };
    return modelled ?? orElse(call(signature, values), failure('argument'));
  });
}
