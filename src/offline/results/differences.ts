import { formatFieldPath } from '../../policy/format-diagnostic.ts';
import { deepEqual, isObject, own, type Json, type JsonPath } from '../../values/json.ts';
import { formatJson } from '../../values/json/text.ts';

/** A side is undefined where it lacks the field. */
export interface Difference {
  readonly path: JsonPath;
  readonly left: Json | undefined;
  readonly right: Json | undefined;
}

/** The deepest fields in which two values differ. Lists are compared by position. */
export function differences(left: Json | undefined, right: Json | undefined, path: JsonPath = []): Difference[] {
  if (deepEqual(left, right)) return [];
  if (Array.isArray(left) && Array.isArray(right)) {
    const longer = left.length > right.length ? left : right;
    return longer.flatMap((_, at) => differences(left[at], right[at], [...path, at]));
  }
  if (!isObject(left) || !isObject(right)) return [{ path, left, right }];
  return Object.keys({ ...left, ...right }).flatMap((key) =>
    differences(own(left, key), own(right, key), [...path, key]),
  );
}

export function formatDifference({ path, left, right }: Difference, leftWord: string, rightWord: string): string {
  return `${formatFieldPath(path)}: ${leftWord} ${formatValue(left)}, ${rightWord} ${formatValue(right)}`;
}

const MAX_SHOWN_VALUE = 200;

export function formatValue(value: Json | undefined): string {
  const text = value === undefined ? 'nothing' : formatJson(value);
  return text.length > MAX_SHOWN_VALUE ? `${text.slice(0, MAX_SHOWN_VALUE)}…` : text;
}
