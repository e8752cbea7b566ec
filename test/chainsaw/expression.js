// Chainsaw's expressions: JMESPath Community, from a package that shares nothing with the product's interpreter.
import { compile, register, TreeInterpreter, TYPE_OBJECT, TYPE_STRING } from '@jmespath-community/jmespath';
import { parseObjects } from '../cluster/api.js';

const TEXT_FUNCTIONS = {
  base64_decode: (text) => Buffer.from(text, 'base64').toString(),
  base64_encode: (text) => Buffer.from(text).toString('base64'),
  json_parse: (text) => JSON.parse(text),
  parse_json: (text) => JSON.parse(text),
  parse_yaml: (text) => parseObjects(text)[0] ?? null,
  to_lower: (text) => text.toLowerCase(),
  to_upper: (text) => text.toUpperCase(),
  trim_space: (text) => text.trim(),
};

for (const [name, run] of Object.entries(TEXT_FUNCTIONS)) {
  register(name, ([text]) => run(text), [{ types: [TYPE_STRING] }]);
}
register('x_k8s_server_version', ([config]) => config.serverVersion, [{ types: [TYPE_OBJECT] }]);

export const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** The statement of `(statement)`, or undefined for any other value. */
export function statementOf(value) {
  const [, language = 'jp', statement] = (typeof value === 'string' && /^\((?:(\w+);)?(.+)\)$/.exec(value)) || [];
  if (language !== 'jp') throw new Error(`unknown expression language "${language}"`);
  return statement;
}

export function evaluate(statement, value, bindings) {
  // `search` would drop the bindings.
  return TreeInterpreter.withScope(bindings).visit(compile(statement), value) ?? null;
}

/** Replaces each `(statement)` among the values with its result. */
export function expand(value, bindings) {
  if (Array.isArray(value)) return value.map((item) => expand(item, bindings));
  if (isMap(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, bindings)]));
  const statement = statementOf(value);
  return statement === undefined ? value : evaluate(statement, value, bindings);
}

/** Adds `[{name, value}]` in order, so that each sees those before it. */
export const bind = (bindings, entries = []) =>
  entries.reduce((known, { name, value }) => ({ ...known, [name]: expand(value, known) }), bindings);
