import { isObject, valueAt, type Json, type JsonPath } from '../values/json.ts';
import type { Span } from '../values/text-error.ts';
import { readBlockStyle } from '../values/yaml/block.ts';

type Entry = { step: string | number; start: number; value: Span | undefined };

/** Finds a field in plain block YAML, far faster than the full parser. It gives undefined for any other YAML. */
export type BlockLocator = (path: JsonPath, onKey?: boolean) => Span | undefined;

/** Reads the document once, since a List may be asked about for each of its items. */
export function blockLocator(source: string): BlockLocator {
  const entries = new Map<Json | undefined, { first: Entry; byStep: Map<string, Entry> }>();
  const root = readBlockStyle(source, (parent, step, start, value) => {
    const entry = { step, start, value };
    if (!entries.has(parent)) entries.set(parent, { first: entry, byStep: new Map() });
    entries.get(parent)?.byStep.set(String(step), entry);
  });
  return (path, onKey = false) => {
    let node = root;
    let found: Entry | undefined;
    let depth = 0;
    for (const step of path) {
      const entry = entries.get(node)?.byStep.get(String(step));
      if (!entry) break;
      [found, node] = [entry, valueAt(node, [step])];
      depth++;
    }
    const isScalar = !isObject(node) && !Array.isArray(node);
    if (found?.value && isScalar && depth === path.length && !onKey) return found.value;
    const named = typeof found?.step === 'string' ? found : entries.get(node)?.first;
    return typeof named?.step === 'string' ? { start: named.start, end: named.start + named.step.length } : undefined;
  };
}
