import { type Json, type JsonObject, own } from '../values/json.ts';
import { type QueryEvaluator, Root, type QueryState } from './run.ts';

/** Follows `a.b.c` in one loop. Any key of a value that is no map is null, so only a map can lack a key. */
export function compileFieldChain(
  names: readonly string[],
): (value: Json | Root, run: Pick<QueryState, 'missingKey'>) => ReturnType<QueryEvaluator> {
  // Asking whether a key is an object's own is slow, and needed only for names such as `constructor`.
  const inherited = names.some((name) => name in Object.prototype);
  return (start, run) => {
    let value: Json | Root | undefined = start;
    for (let at = 0; at < names.length; at++) {
      const name = names[at] as string;
      if (typeof value !== 'object' || value === null || Array.isArray(value)) return null;
      if (at === 0 && value instanceof Root) value = value.get(name);
      else value = inherited ? own(value as JsonObject, name) : (value as JsonObject)[name];
      if (value === undefined) {
        run.missingKey = name;
        return undefined;
      }
    }
    return value as Json;
  };
}
