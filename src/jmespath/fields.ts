import { type Json, own } from '../values/json.ts';
import { type QueryEvaluator, Root, type QueryState } from './run.ts';

/** Follows `a.b.c` in one loop. Any key of a value that is no map is null, so only a map can lack a key. */
export function compileFieldChain(
  names: readonly string[],
): (value: Json | Root, run: Pick<QueryState, 'missingKey'>) => ReturnType<QueryEvaluator> {
  // Asking whether a key is an object's own is slow, and needed only for names such as `constructor`.
  const inherited = names.some((name) => name in Object.prototype);
  return (start, run) => {
    const isRoot = start instanceof Root;
    let value = isRoot ? start.get(names[0] as string) : start;
    let at = Number(isRoot);
    for (; at < names.length && value !== undefined; at++) {
      if (typeof value !== 'object' || value === null || Array.isArray(value)) return null;
      value = inherited ? own(value, names[at] as string) : value[names[at] as string];
    }
    if (value === undefined) run.missingKey = names[at - 1] as string;
    return value;
  };
}
