import { EvaluationError } from '../../../values/errors.ts';
import { isObject, setOwn, type Json, type JsonObject, type JsonPath } from '../../../values/json.ts';
import { checkSize } from '../../../values/json/size.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { resolveReferences } from './references.ts';
import { hasVariables } from './syntax.ts';
import { compileText, type Render } from './text.ts';

/** A JSON value with variables in its keys and texts. */
export interface Template {
  /** The value with references resolved. Its parts that hold no variable are shared with every rendering. */
  readonly source: Json;
  /** This is undefined where there is no variable, and `source` is then the value. */
  readonly render: Render | undefined;
}

export function parseValue(value: Json, location: SourceLocation): Template {
  if (isLiteral(value)) return { source: value, render: undefined };
  const { source, render } = parseAt(resolveReferences(value, location), location, []);
  // Text gives one value as it stands, or a text of bounded length. A list or a map can repeat a value.
  return { source, render: render && typeof source === 'object' ? (context) => checkSize(render(context)) : render };
}

/** Whether it has nothing that could be a variable, a reference or the escape of one. */
export function isLiteral(value: Json | undefined): boolean {
  if (typeof value === 'string') return !value.includes('{{') && !value.includes('$(');
  if (Array.isArray(value)) return value.every(isLiteral);
  if (isObject(value)) for (const key in value) if (!isLiteral(key) || !isLiteral(value[key])) return false;
  return true;
}

export function compileValue(value: Json, location: SourceLocation): Render {
  const { source, render } = parseValue(value, location);
  return render ?? (() => source);
}

function parseAt(value: Json, location: SourceLocation, place: JsonPath): Template {
  if (typeof value === 'string') {
    if (hasVariables(value)) return { source: value, render: compileText(value, location.at(...place), place) };
    return { source: value.replaceAll('\\{{', '{{'), render: undefined };
  }
  if (Array.isArray(value)) {
    const items = value.map((item, index) => parseAt(item, location, [...place, index]));
    const render: Render = (context) => items.map((item) => (item.render ? item.render(context) : item.source));
    return { source: items.map((item) => item.source), render: items.some(varies) ? render : undefined };
  }
  return isObject(value) ? parseObject(value, location, place) : { source: value, render: undefined };
}

function parseObject(object: JsonObject, location: SourceLocation, place: JsonPath): Template {
  const fields = Object.entries(object).map(([key, value]) => ({
    key: parseAt(key, location, [...place, key]),
    value: parseAt(value, location, [...place, key]),
  }));
  const render: Render = (context) => {
    const result: JsonObject = {};
    for (const { key, value } of fields) {
      const name = key.render ? key.render(context) : key.source;
      if (typeof name !== 'string') {
        throw new EvaluationError(`expected string after substituting variables in key "${String(key.source)}"`);
      }
      setOwn(result, name, value.render ? value.render(context) : value.source);
    }
    return result;
  };
  return {
    source: Object.fromEntries(fields.map(({ key, value }) => [key.source, value.source])),
    render: fields.some(({ key, value }) => varies(key) || varies(value)) ? render : undefined,
  };
}

function varies(template: Template): boolean {
  return template.render !== undefined;
}

/**
 * Compiles a value that may hold variables into something else, such as a matcher. `build` makes one level and calls
 * `child` for the next. Only the levels above a variable are built again for a request.
 */
export function compileBuilt<T>(
  value: Json,
  location: SourceLocation,
  build: (level: Json, child: (part: Json) => T) => T,
): { constant: T; render: Render<T> | undefined } {
  const { source, render } = parseValue(value, location);
  const built = new Map<Json, T>();
  const remember = (part: Json): T => {
    const result = build(part, remember);
    built.set(part, result);
    return result;
  };
  const constant = remember(source);
  const rebuild = (part: Json): T => built.get(part) ?? build(part, rebuild);
  return { constant, render: render && ((context) => rebuild(render(context))) };
}
