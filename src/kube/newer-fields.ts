import { nearestName } from '../values/text/nearest.ts';
import type { Schema } from './openapi.ts';

const namesByKind = new WeakMap<Schema, Set<string>>();

/**
 * Whether a field that `holder` lacks may come from a Kubernetes later than our schemas. A misspelling of one of its
 * fields does not, nor does a field that belongs elsewhere in the kind. A CRD's schema, which has no title, is complete.
 */
export function mayBeNewerField(name: string, holder: Schema, kind: Schema): boolean {
  if (!holder.title || nearestName(name, Object.keys(holder.properties ?? {}), 2)) return false;
  return !fieldNames(kind).has(name);
}

function fieldNames(kind: Schema): Set<string> {
  let names = namesByKind.get(kind);
  if (!names) {
    names = new Set();
    // A type may hold itself, and each use of a type shares its `properties`.
    const pending = new Set([kind.properties ?? {}]);
    for (const properties of pending) {
      for (const [name, field] of Object.entries(properties)) {
        names.add(name);
        const inner = (field.items ?? field).properties;
        if (inner) pending.add(inner);
      }
    }
    namesByKind.set(kind, names);
  }
  return names;
}
