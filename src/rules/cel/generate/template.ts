import { toJson } from '../../../cel/index.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, type Json, valueAt } from '../../../values/json.ts';
import { parseYamlDocuments } from '../../../values/yaml.ts';
import type { Expressions } from '../expressions.ts';
import { explained, faultOf } from '../faults.ts';
import type { PolicyActivation } from '../run.ts';
import { splitPlaceholders } from './placeholders.ts';
import type { WrittenTypes } from './types.ts';

type Render = (run: PolicyActivation) => Json;

/**
 * The YAML is parsed before any placeholder is filled, so that a value from a resource can never add to its structure.
 * `location` is that of the template's text.
 */
export function compileTemplate(
  { value: text, interpolate }: { value: string; interpolate?: string },
  expressions: Expressions,
  location: SourceLocation,
  written: WrittenTypes,
): (run: PolicyActivation) => void {
  const placeholder = (source: string): Render => {
    written.addExpression(source);
    const evaluate = expressions.compile(source, location, { offset: Math.max(text.indexOf(source), 0) });
    return (run) => explained(`failed to evaluate placeholder "${source}"`, () => toJson(evaluate(run)));
  };
  let documents: Render[] = [];
  try {
    documents = parseYamlDocuments(text)
      .filter((document) => document !== null)
      .map((document) => {
        const isPlaceholder = interpolate === 'cel' && typeof document === 'string' && document.startsWith('((');
        if (!isObject(document) && !isPlaceholder) throw new EvaluationError('a document must describe a resource');
        written.addDocument(document);
        return interpolate === 'cel' ? compileValue(document, placeholder) : () => document;
      });
    if (documents.length === 0) location.error('template must contain at least one YAML document');
  } catch (error) {
    location.error(`the template is not valid: ${faultOf(error)}`);
  }
  return (run) => {
    for (const render of documents) {
      const value = explained('failed to render generation template', () => render(run));
      const namespace = valueAt(value, ['metadata', 'namespace']);
      run.host.generation?.wanted.push({ namespace: typeof namespace === 'string' ? namespace : '', value });
    }
  };
}

function compileValue(value: Json, placeholder: (source: string) => Render): Render {
  if (typeof value === 'string') return compileText(value, placeholder);
  if (Array.isArray(value)) {
    const items = value.map((item) => compileValue(item, placeholder));
    return (run) => items.map((render) => render(run));
  }
  if (!isObject(value)) return () => value;
  const entries = Object.entries(value).map(([key, item]): [string, Render] => {
    if (/(?<!\\)\(\(/.test(key)) throw new EvaluationError('placeholders are not supported in mapping keys');
    return [key, compileValue(item, placeholder)];
  });
  return (run) => Object.fromEntries(entries.map(([key, render]) => [key, render(run)]));
}

/** A placeholder that is the whole text may give any value. One within text must give a scalar. */
function compileText(text: string, placeholder: (source: string) => Render): Render {
  const parts = splitPlaceholders(text).map((piece): Render =>
    typeof piece === 'string' ? () => piece : placeholder(piece.expression),
  );
  const [only] = parts;
  if (only && parts.length === 1) return only;
  return (run) => parts.map((render) => toText(render(run))).join('');
}

function toText(value: Json): string {
  if (typeof value !== 'object') return String(value);
  throw new EvaluationError('a placeholder embedded in a string must evaluate to a scalar');
}
