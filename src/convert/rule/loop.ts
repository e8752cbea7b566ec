import type { Conditions, ContextEntry } from '../../policy/types.ts';
import type { JsonPath } from '../../values/json.ts';
import { translateQuery } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { withoutEmptyDefault } from '../value/cases.ts';
import { asList, itemsOf, withoutAbsent, where } from '../value/sequence.ts';
import { constant, knownValue, type Sequence, typeOf, type TranslatedValue } from '../value/value.ts';
import { translateConditions } from './conditions.ts';
import { withEntries } from './entries.ts';
import { type Environment, withName } from './environment.ts';

export interface LoopSpec {
  readonly list?: string;
  readonly context?: ContextEntry[];
  readonly preconditions?: Conditions;
}

export function listOfLoop({ list = '@' }: LoopSpec, path: JsonPath, env: Environment): TranslatedValue {
  const value = withoutEmptyDefault(at([...path, 'list'], () => translateQuery(list, env)));
  if (knownValue(value) === null) return constant([]);
  return typeOf(value) === 'unknown' ? value : asList(value);
}

/** Gives the items whose preconditions hold, and what the body of the loop sees. */
export function enterLoop(
  spec: LoopSpec,
  all: Sequence,
  path: JsonPath,
  outer: Environment,
  depth: number,
  index?: TranslatedValue,
): { items: Sequence; env: Environment } {
  const items = withoutAbsent(all);
  const element = (): TranslatedValue => items.item;
  const position = (): TranslatedValue => index ?? refuse('elementIndex in this kind of loop');
  const names = { element, [`element${depth}`]: element, elementIndex: position, [`elementIndex${depth}`]: position };
  const bound = Object.entries(names).reduce((env, [name, value]) => withName(env, name, value), outer);
  const env = withEntries(spec.context, [...path, 'context'], bound);
  return { items: where(items, translateConditions(spec.preconditions, [...path, 'preconditions'], env, true)), env };
}

export function translateLoop(
  spec: LoopSpec,
  path: JsonPath,
  env: Environment,
  depth: number,
): { items: Sequence; env: Environment } {
  return enterLoop(spec, itemsOf(listOfLoop(spec, path, env)), path, env, depth);
}
