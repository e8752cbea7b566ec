import { isNumeric, isObject, type Json, type JsonPath, valueAt } from '../../../values/json.ts';
import { meter } from '../../../values/meter.ts';
import { parseAnchor } from '../pattern/anchor.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';

// Only a path is a reference, so `$(POD_NAME)` is left for Kubernetes to expand. One that is never closed matches
// too, or the search would read the same text again from each `$(` within it.
const REFERENCE = /\\(\$\()|\$\((>=|<=|[<>!])?([./][^ )]*)\)?/g;

/** Replaces each `$(./../field)` with that field of the same value or else of its document, and `\$(` with `$(`. */
export function resolveReferences(root: Json, location: SourceLocation): Json {
  const visit = (value: Json, place: JsonPath): Json => {
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...place, index]));
    if (isObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...place, key])]));
    }
    if (typeof value !== 'string') return value;
    return value.replaceAll(REFERENCE, (whole, escaped: string | undefined, operator = '', path: string) => {
      if (escaped) return escaped;
      if (!whole.endsWith(')')) return whole.replaceAll('\\$(', '$(');
      const found = follow(root, place, path) ?? followInDocument(location, place, path);
      if (typeof found === 'string') meter(found.length);
      if (typeof found === 'string' || isNumeric(found)) return `${operator}${found}`;
      location.at(...place).error(`the reference ${whole} leads to no text or number`, {
        fix: `to keep it as it stands, write \\${whole}`,
      });
      return whole;
    });
  };
  return visit(root, []);
}

/** Autogen has put the value of a derived rule within a Pod template, whose steps the document lacks. */
function followInDocument(location: SourceLocation, place: JsonPath, path: string): Json | undefined {
  const document = location.compilation.document.value;
  const written = place
    .map((_, added) => [...location.path, ...place.slice(added)])
    .find((steps) => typeof valueAt(document, steps) === 'string');
  return written && path.startsWith('.') ? follow(document, written, path) : undefined;
}

function follow(root: Json, from: JsonPath, path: string): Json | undefined {
  const steps = path.startsWith('/') ? [] : from.map(String);
  for (const step of path.split('/')) {
    if (step === '..') steps.pop();
    else if (step && step !== '.') steps.push(step);
  }
  return steps.reduce<Json | undefined>((value, step) => {
    if (Array.isArray(value)) return value[Number(step)];
    if (!isObject(value)) return undefined;
    const keys = Object.keys(value);
    meter(keys.length * 3);
    const found = keys.find((key) => key === step || parseAnchor(key)?.key === step);
    return found === undefined ? undefined : value[found];
  }, root);
}
