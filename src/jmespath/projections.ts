import { isObject, type Json } from '../values/json.ts';
import { isLongLoop, loopInParts } from '../values/long-loops.ts';
import type { Span } from '../values/text-error.ts';
import type { Node, NodeOf } from './ast.ts';
import { ArgumentError } from './errors.ts';
import type { QueryEvaluator, QueryState } from './run.ts';
import { sortedEntries } from '../values/text/go-format.ts';
import { isTruthy } from './semantics.ts';

export function project(
  { span }: Node,
  left: QueryEvaluator,
  right: QueryEvaluator,
  condition?: QueryEvaluator,
): QueryEvaluator {
  return looping(span, left, (items, run) => {
    const results: Json[] = [];
    for (const item of items) {
      if (condition && !isTruthy(condition(item, run))) continue;
      const result = right(item, run);
      if (result !== undefined && result !== null) results.push(result);
    }
    return results;
  });
}

/** Evaluates `left[].right` in one pass, without the flattened list in between. */
export function projectFlattened(
  { span }: Node,
  left: QueryEvaluator,
  right: QueryEvaluator | undefined,
): QueryEvaluator {
  const add = (item: Json, results: Json[], run: QueryState): void => {
    const result = right ? right(item, run) : item;
    if (result !== undefined && result !== null) results.push(result);
  };
  return looping(span, left, (items, run) => {
    const results: Json[] = [];
    for (const item of items) {
      if (Array.isArray(item)) {
        run.spend(item.length);
        for (const inner of item) add(inner, results, run);
      } else {
        add(item, results, run);
      }
    }
    return results;
  });
}

function looping(span: Span, left: QueryEvaluator, pass: (items: Json[], run: QueryState) => Json[]): QueryEvaluator {
  return (value, run) => {
    const items = left(value, run);
    if (!Array.isArray(items)) return null;
    run.spend(items.length);
    if (!isLongLoop(items)) return pass(items, run);
    return loopInParts(items, `${span.start}-${span.end}`, (from, to) => pass(items.slice(from, to), run));
  };
}

export function mapValues(left: QueryEvaluator): QueryEvaluator {
  return (value, run) => {
    const object = left(value, run);
    return isObject(object) ? sortedEntries(object).map(([, item]) => item) : null;
  };
}

export function slice(left: QueryEvaluator, { from, to, step = 1 }: NodeOf<'slice'>): QueryEvaluator {
  return (value, run) => {
    const items = left(value, run);
    if (!Array.isArray(items)) return null;
    if (step === 0) throw new ArgumentError('Invalid slice, step cannot be 0');
    const [low, high] = step > 0 ? [0, items.length] : [-1, items.length - 1];
    const place = (at: number): number => Math.min(Math.max(at < 0 ? at + items.length : at, low), high);
    const end = place(to ?? step * Infinity);
    const results: Json[] = [];
    for (let at = place(from ?? -step * Infinity); step > 0 ? at < end : at > end; at += step) {
      results.push(items[at] ?? null);
    }
    return results;
  };
}

/**
 * In Kyverno's dialect `[]`, `[?...]` and `.*` make null of a wrong argument on their left, and policies lean on
 * it, as in `split(absent, ',')[]`. A failed lookup or a passed limit is still an error.
 */
export function forgiving(left: QueryEvaluator): QueryEvaluator {
  return (value, run) => {
    try {
      return left(value, run);
    } catch (error) {
      if (error instanceof ArgumentError) return null;
      throw error;
    }
  };
}
