import { parseJson } from '../../values/json/text.ts';
import { isNumeric, type Json } from '../../values/json.ts';
import { parseYamlDocuments } from '../../values/yaml.ts';
import { functionError } from '../errors.ts';
import { formatGoJson } from '../../values/text/go-format.ts';
import { checkTextLength } from '../run.ts';
import { typeName } from '../semantics.ts';
import { define } from './definition.ts';

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;

export const conversionFunctions = [
  define('type', ['any'], 'string', 'null, boolean, number, string, array or object', typeName),
  define('to_array', ['any'], 'array', 'a list as it is, and anything else in a list of one', (value) =>
    Array.isArray(value) ? value : [value],
  ),
  define('to_string', ['any'], 'string', 'a text as it is, and anything else as JSON', (value, run) => {
    if (typeof value === 'string') return value;
    run.spendOnContents(value);
    const text = formatGoJson(value);
    checkTextLength(text.length);
    return text;
  }),
  define('to_number', ['any'], 'number', 'the number that a text spells, or null', toNumber),
  define('to_boolean', ['string'], 'bool', 'reads "true" or "false", in any case', (text) => {
    const lower = text.toLowerCase();
    if (lower === 'true' || lower === 'false') return lower === 'true';
    throw functionError('to_boolean', `lowercase argument must be 'true' or 'false' (provided: '${text}')`);
  }),
  define('parse_json', ['string'], 'any', 'the value that a JSON text holds', (text) => parseJson(text)),
  define('parse_yaml', ['string'], 'any', 'the first document of a YAML text', (text, run) => {
    run.spend(text.length * 2);
    const value = parseYamlDocuments(text)[0] ?? null;
    run.spendOnContents(value);
    return value;
  }),
];

function toNumber(value: Json): Json {
  if (isNumeric(value)) return value;
  const number = typeof value === 'string' && DECIMAL.test(value) ? Number(value) : NaN;
  return Number.isFinite(number) ? number : null;
}
