// Text and values with `{{ }}` in them.
import { spellJson } from './json.ts';
import { parseJmesPath } from '../../jmespath/parser.ts';
import { JmesPathSyntaxError } from '../../jmespath/errors.ts';
import { hasVariables, parseTemplate, type Piece } from '../../rules/classic/variables/syntax.ts';
import { asText as spell } from '../../rules/classic/variables/text.ts';
import { isObject, type Json } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { choose, isFalse, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, list, literal } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { asText, computed, constant, knownValue, STRING, sure, typeOf, type Value } from '../value/value.ts';
import { placeholder, rootOf, translateNode } from './translate.ts';

/** Text that is one variable and nothing else has that variable's type. */
export function translateText(text: string, env: Environment): Value {
  const pieces = parseTemplate(text);
  const values = pieces.map((piece) =>
    typeof piece === 'string' ? constant(piece) : translateVariable(piece.inside, env),
  );
  const [first] = values;
  if (first && values.length === 1) return first;
  return joinTexts(values, env);
}

/** The same, always as a text. */
export function spellText(template: string, env: Environment): Cel {
  return spellValue(translateText(template, env), env);
}

export function joinTexts(values: readonly Value[], env: Environment): Value {
  const wild = values.map(knownValue).some((known) => typeof known === 'string' && hasWildcard(known));
  return { ...computed(concat(values.map((value) => spellValue(value, env))), STRING), wild };
}

/** A value as it is written into a text. */
export function spellValue(value: Value, env: Environment): Cel {
  const known = knownValue(value);
  if (known !== undefined) return literal(spell(known));
  if (value.isVirtual) refuse('a whole image description as a text');
  const isPlain = !['array', 'object'].includes(typeOf(value));
  if (!isPlain && env.target === 'native') refuse('a list or map written into a text, which the API server cannot do');
  return choose(value.present, isPlain ? asText(value) : spellJson(sure(value)), literal('null'));
}

export function translateValue(value: Json, env: Environment): Value {
  if (typeof value === 'string')
    return hasVariables(value) ? translateText(value, env) : constant(value.replaceAll('\\{{', '{{'));
  if (Array.isArray(value)) return listOf(value.map((item) => translateValue(item, env)));
  if (!isObject(value)) return constant(value);
  return mapOf(Object.entries(value).map(([key, item]) => [translateValue(key, env), translateValue(item, env)]));
}

/** The value where it is there, and otherwise null. */
export function orNull(value: Value): Cel {
  if (value.isVirtual) refuse('a whole image description as a value');
  return choose(value.present, value.present === TRUE ? value.get : call('dyn', value.get), literal(null));
}

export function listOf(parts: readonly Value[]): Value {
  const get = list(parts.map(orNull));
  if (get.op === 'literal') return constant(get.value);
  const items = parts.every((part) => typeOf(part) === typeOf(parts[0] ?? part)) ? parts[0]?.schema : undefined;
  return { ...computed(get, { type: 'array', items }), parts };
}

export function mapOf(fields: readonly (readonly [Value, Value])[]): Value {
  const entries = fields.map(([key, value]) => [key.get, orNull(value)] as const);
  if (entries.flat().every((cel) => cel.op === 'literal')) {
    return constant(Object.fromEntries(fields.map((pair) => pair.map(knownValue))));
  }
  const named = new Map(fields.map(([key, value]) => [knownValue(key), value]));
  return { ...computed({ op: 'map', entries }, { type: 'object' }), fields: (key) => named.get(key) };
}

function translateVariable(inside: readonly Piece[], env: Environment): Value {
  const value = translatePieces(inside, env, undefined, true);
  if (value.nullable) return value;
  // A missing key is an error here, as it is where CEL selects it.
  if (isFalse(value.present) && !env.required) refuse('a variable that never has a value');
  env.required?.push(value.present);
  return isFalse(value.present) ? value : sure(value);
}

/** A field that holds JMESPath, such as a loop's list. `subject` is what it runs on, if not the variables. */
export function translateQuery(text: string, env: Environment, subject?: Value): Value {
  return translatePieces(parseTemplate(text), env, subject, false);
}

/** Nested variables are parsed as placeholders, and their values are never spelt into an expression. */
function translatePieces(
  pieces: readonly Piece[],
  env: Environment,
  subject: Value | undefined,
  isVariable: boolean,
): Value {
  const nested: Value[] = [];
  let text = '';
  for (const piece of pieces) {
    if (typeof piece === 'string') text += piece;
    else text += placeholder(nested.push(translateVariable(piece.inside, env)) - 1, text.endsWith('`'));
  }
  text = text.trim().replace(/^-\s*/, '');
  if (isVariable && text === '@') {
    return env.names.get('@')?.() ?? refuse('{{ @ }} outside a strategic merge patch');
  }
  if (env.autogen) text = text.replaceAll(/request\.(object|oldObject)\.(spec|metadata)/g, 'request.$1Pod.$2');
  // In a variable, the object of a deletion is the old one.
  if (isVariable) text = text.replaceAll('request.object', 'request.judged');
  try {
    return translateNode(parseJmesPath(text), subject ?? rootOf(env), { env, nested });
  } catch (error) {
    if (error instanceof JmesPathSyntaxError) refuse('a variable that spells part of an expression');
    throw error;
  }
}
