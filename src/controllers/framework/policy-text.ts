import type { Policy } from '../../runtime/rule.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../values/json.ts';
import type { PolicyRule } from './rules.ts';

export function specOf({ document }: Policy): JsonObject {
  return objectAt(document.value, 'spec');
}

/** A classic rule as it is written. */
export function textOf({ policy, rule }: PolicyRule): JsonObject {
  return objectAt(policy.document.value, ...rule.path.slice(0, 3));
}

export function objectAt(root: Json | undefined, ...path: (string | number)[]): JsonObject {
  const value = valueAt(root, path);
  return isObject(value) ? value : {};
}

export function objectsAt(root: Json | undefined, ...path: string[]): JsonObject[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value.filter(isObject) : [];
}
