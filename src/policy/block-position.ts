import { isObject, valueAt, type Json, type JsonPath } from '../values/json.ts';
import type { Span } from '../values/text-error.ts';
import { readBlockStyle } from '../values/yaml-block.ts';

type Entry = { parent: Json; step: string | number; start: number; value: Span | undefined };

/** What `locate` shows, at a fraction of the full parser's cost. Undefined where it takes the full parser. */
export function locateInBlockStyle(source: string, path: JsonPath, onKey = false): Span | undefined {
  const entries: Entry[] = [];
  let node = readBlockStyle(source, (parent, step, start, value) => entries.push({ parent, step, start, value }));
  let found: Entry | undefined;
  let depth = 0;
  for (const step of path) {
    const entry = entries.findLast((each) => each.parent === node && String(each.step) === String(step));
    if (!entry) break;
    [found, node] = [entry, valueAt(node, [step])];
    depth++;
  }
  const isScalar = !isObject(node) && !Array.isArray(node);
  if (found?.value && isScalar && depth === path.length && !onKey) return found.value;
  const named = typeof found?.step === 'string' ? found : entries.find(({ parent }) => parent === node);
  return typeof named?.step === 'string' ? { start: named.start, end: named.start + named.step.length } : undefined;
}
