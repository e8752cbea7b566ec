import type { ContextEntry } from '../../policy/types.ts';
import type { JsonPath } from '../../values/json.ts';
import { and, choose, isTrue, TRUE } from '../cel/logic.ts';
import { call, contains, named } from '../cel/tree.ts';
import { translateQuery, translateValue } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { InputShape } from '../value/shape.ts';
import { knownValue, orElse, asPresent, typeOf, type TranslatedValue } from '../value/value.ts';
import { type Environment, type Need, withName } from './environment.ts';
import { lookUp } from './lookups.ts';

/** Adds context entries, each as a variable of its own name where it can be one. */
export function withEntries(
  entries: readonly ContextEntry[] | undefined,
  path: JsonPath,
  env: Environment,
): Environment {
  return (entries ?? []).reduce((outer, entry, index) => {
    let hoisted: TranslatedValue | undefined;
    return withName(outer, entry.name, () => {
      if (hoisted) return hoisted;
      const value = at([...path, index], () => {
        const needs: Need[] = [];
        const translated = translateEntry(entry, { ...outer, required: undefined, needs });
        return { ...hoist(entry.name, translated, env), defined: and(...needs.map(({ present }) => present)) };
      });
      if (value.get.op === 'variable') hoisted = value;
      return value;
    });
  }, env);
}

function translateEntry(entry: ContextEntry, env: Environment): TranslatedValue {
  if (entry.variable) return translateVariable(entry.variable, env);
  const jmesPath = (entry.apiCall ?? entry.globalReference ?? entry.imageRegistry)?.jmesPath;
  const found = lookUp(entry, env);
  if (!jmesPath) return found;
  const isReply = found.get.op === 'call' && !entry.imageRegistry;
  const value = translateQuery(
    jmesPath,
    env,
    isReply ? { ...found, get: named(`${entry.name} reply`, found.get) } : found,
  );
  if (!value.nullable) env.needs?.push(value);
  return value.nullable ? value : asPresent(value);
}

function translateVariable(
  { value, jmesPath, default: fallback }: NonNullable<ContextEntry['variable']>,
  env: Environment,
): TranslatedValue {
  const subject = value == null ? undefined : translateValue(value, env);
  const inner = fallback == null ? env : { ...env, hasDefault: true, needs: undefined };
  const result = jmesPath ? translateQuery(jmesPath, inner, subject) : (subject ?? refuse('a variable with no value'));
  if (fallback == null) env.needs?.push(result);
  if (fallback == null || isTrue(result.present))
    return knownValue(result) === null ? refuse('a variable that is always null') : asPresent(result);
  const otherwise = translateValue(fallback, env);
  const known = knownValue(otherwise);
  const isAlike = typeOf(result) === typeOf(otherwise);
  if (known !== undefined && (isAlike || typeOf(result) === 'unknown')) return orElse(result, known);
  const get = choose(result.present, call('dyn', result.get), call('dyn', otherwise.get));
  return { get, present: TRUE, schema: isAlike ? result.schema : undefined, shapes: result.shapes };
}

function hoist(name: string, value: TranslatedValue, { target }: Environment): TranslatedValue {
  const isNested = contains(value.get, (node) => node.op === 'call' && node.name === 'flatten');
  if (
    value.isVirtual ||
    value.either ||
    value.span ||
    knownValue(value) !== undefined ||
    (isNested && target === 'native')
  )
    return value;
  const get = named(name, value.get);
  if (get.op !== 'variable') return value;
  const shapes =
    value.sequence?.item.shapes?.map((items) => Object.assign(new InputShape(), { items })) ?? value.shapes;
  const { present, nullable, schema, holdsWildcards, isRestricted, fields } = value;
  return { get, present, nullable, schema, holdsWildcards, isRestricted, fields, shapes, hint: name };
}
