import type { Library } from '../../library.ts';
import { includes } from '../../values/compare.ts';
import type { Value } from '../../values/value.ts';

function contains(list: Value[], items: Value[]): boolean {
  return items.every((item) => includes(list, item));
}

export const sets: Library = {
  functions: {
    'sets.contains(list(A), list(A)): bool': contains,
    'sets.equivalent(list(A), list(A)): bool': (a: Value[], b: Value[]) => contains(a, b) && contains(b, a),
    'sets.intersects(list(A), list(A)): bool': (a: Value[], b: Value[]) => a.some((item) => includes(b, item)),
  },
};
