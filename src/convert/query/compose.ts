// Builds texts, lists and maps out of values that are already translated.
import { asText as spell } from '../../rules/classic/variables/text.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { choose, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, list, literal } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import {
  asText,
  computed,
  constant,
  knownValue,
  STRING,
  asPresent,
  typeOf,
  type TranslatedValue,
} from '../value/value.ts';
import { toJson } from './json.ts';

/** Translates a call of one JMESPath function. Arguments that were not given are null. */
export type FunctionTranslation = (
  args: readonly [TranslatedValue, TranslatedValue, TranslatedValue, ...TranslatedValue[]],
  env: Environment,
) => TranslatedValue;

export function joinTexts(values: readonly TranslatedValue[], env: Environment): TranslatedValue {
  const holdsWildcards = values.map(knownValue).some((known) => typeof known === 'string' && hasWildcard(known));
  return {
    ...computed(concat(values.map((value) => spellValue(value, env))), STRING),
    holdsWildcards,
    isRestricted: areRestricted(values),
  };
}

/** Whether no wildcard can come from the request into what is made of these values. */
export function areRestricted(values: readonly TranslatedValue[]): boolean {
  return values.every(
    (value) => value.isRestricted || knownValue(value) !== undefined || ['number', 'boolean'].includes(typeOf(value)),
  );
}

/** Gives a value as it is written into a text. */
export function spellValue(value: TranslatedValue, env: Environment): Cel {
  const known = knownValue(value);
  if (known !== undefined) return literal(spell(known));
  if (value.isVirtual) refuse('a whole image description as a text');
  const isPlain = !['array', 'object'].includes(typeOf(value));
  return choose(value.present, isPlain ? asText(value) : toJson(asPresent(value), env), literal('null'));
}

/** Gives the value where it is there, and otherwise null. */
export function orNull(value: TranslatedValue): Cel {
  if (value.isVirtual) refuse('a whole image description as a value');
  return choose(value.present, value.present === TRUE ? value.get : call('dyn', value.get), literal(null));
}

export function listOf(parts: readonly TranslatedValue[]): TranslatedValue {
  const get = list(parts.map(orNull));
  if (get.op === 'literal') return constant(get.value);
  const items = parts.every((part) => typeOf(part) === typeOf(parts[0] ?? part)) ? parts[0]?.schema : undefined;
  return { ...computed(get, { type: 'array', items }), parts, isRestricted: areRestricted(parts) };
}

export function mapOf(fields: readonly (readonly [TranslatedValue, TranslatedValue])[]): TranslatedValue {
  const entries = fields.map(([key, value]) => [key.get, orNull(value)] as const);
  if (entries.flat().every((cel) => cel.op === 'literal')) {
    return constant(Object.fromEntries(fields.map((pair) => pair.map(knownValue))));
  }
  const named = new Map(fields.map(([key, value]) => [knownValue(key), value]));
  return { ...computed({ op: 'map', entries }, { type: 'object' }), fields: (key) => named.get(key) };
}
