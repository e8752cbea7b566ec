// Texts and values with `{{ }}` in them.
import type { Node } from '../../jmespath/ast.ts';
import { JmesPathSyntaxError } from '../../jmespath/errors.ts';
import { parseJmesPath } from '../../jmespath/parser.ts';
import { hasVariables, parseTemplate, type Piece } from '../../rules/classic/variables/syntax.ts';
import { isObject, type Json } from '../../values/json.ts';
import { choose, FALSE, isFalse, isTrue, not, or, TRUE } from '../cel/logic.ts';
import { call, type Cel } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { constant, asPresent, typeOf, type TranslatedValue } from '../value/value.ts';
import { joinTexts, listOf, mapOf, spellValue } from './compose.ts';
import { placeholder, rootOf, translateNode } from './translate.ts';

/** Text that is one variable and nothing else has that variable's type. */
export function translateText(text: string, env: Environment): TranslatedValue {
  const pieces = parseTemplate(text);
  const values = pieces.map((piece) =>
    typeof piece === 'string' ? constant(piece) : translateVariable(piece.inside, env),
  );
  const [first] = values;
  if (first && values.length === 1) return first;
  return joinTexts(values, env);
}

/** Translates a text with variables into an expression that always gives a text. */
export function spellText(template: string, env: Environment): Cel {
  return spellValue(translateText(template, env), env);
}

export function translateValue(value: Json, env: Environment): TranslatedValue {
  if (typeof value === 'string')
    return hasVariables(value) ? translateText(value, env) : constant(value.replaceAll('\\{{', '{{'));
  if (Array.isArray(value)) return listOf(value.map((item) => translateValue(item, env)));
  if (!isObject(value)) return constant(value);
  return mapOf(Object.entries(value).map(([key, item]) => [translateValue(key, env), translateValue(item, env)]));
}

function translateVariable(inside: readonly Piece[], env: Environment): TranslatedValue {
  const value = translatePieces(inside, env, undefined, true);
  if (value.nullable) {
    const defined = or(value.isBelowNull ?? TRUE, value.present);
    env.required?.push(defined);
    env.needs?.push({ get: value.get, present: defined });
    return value;
  }
  // A missing key is an error here, as it is where CEL selects it.
  if (isFalse(value.present) && !env.required) refuse('a variable that never has a value');
  env.required?.push(value.present);
  env.needs?.push(value);
  return isFalse(value.present) ? value : asPresent(value);
}

/**
 * Translates a field that holds JMESPath, such as a loop's list. `subject` is what it runs on, if not the variables.
 */
export function translateQuery(text: string, env: Environment, subject?: TranslatedValue): TranslatedValue {
  return translatePieces(parseTemplate(text), env, subject, false);
}

/** Nested variables are parsed as placeholders, and their values are never spelt into an expression. */
function translatePieces(
  pieces: readonly Piece[],
  env: Environment,
  subject: TranslatedValue | undefined,
  isVariable: boolean,
): TranslatedValue {
  const nested: TranslatedValue[] = [];
  let text = '';
  for (const piece of pieces) {
    if (typeof piece === 'string') text += piece;
    else text += placeholder(nested.push(translateVariable(piece.inside, env)) - 1, text.endsWith('`'));
  }
  text = text.trim().replace(/^-\s*/, '');
  if (isVariable && text === '@') {
    return env.names.get('@')?.() ?? refuse('{{ @ }} outside a strategic merge patch');
  }
  if (env.autogen) text = text.replaceAll(/request\.(?:object|oldObject)(?=\."?(?:spec|metadata))/g, '$&Pod');
  // In a variable, the object of a deletion is the old one.
  if (isVariable) text = text.replaceAll('request.object', 'request.judged');
  try {
    const node = parseJmesPath(text);
    const of = (part: Node): TranslatedValue => translateNode(part, subject ?? rootOf(env), { env, nested });
    return isVariable && node.type === 'and' ? falseUnless(of(node.left), of(node)) : of(node);
  } catch (error) {
    if (error instanceof JmesPathSyntaxError) refuse('a variable that spells part of an expression');
    throw error;
  }
}

/** Inside an expression, a failed `test && value` may stand as null. As a whole variable it is seen to be `false`. */
function falseUnless(test: TranslatedValue, value: TranslatedValue): TranslatedValue {
  if (typeOf(test) !== 'boolean' || !isTrue(test.present) || typeOf(value) === 'boolean') return value;
  return {
    get: choose(test.get, call('dyn', value.get), call('dyn', FALSE)),
    present: or(not(test.get), value.present),
    nullable: true,
  };
}
