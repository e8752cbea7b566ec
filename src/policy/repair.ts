import type { Resource } from '../kube/resource.ts';
import { isObject, type Json, type JsonPath } from '../values/json.ts';
import { meter } from '../values/meter.ts';
import { checkDocument } from './check.ts';
import { isError, type Diagnostic, type Document } from './document.ts';

/** To remove a field may leave its parent without a required one, so the parent goes in the next round. */
const MAX_ROUNDS = 20;
const EXCLUSION = /^spec\/(?:(?:rules\/\d+\/)?exclude(?:\/any\/\d+)?|\w+\/excludeResourceRules\/\d+)\//;

/**
 * Removes the fields that do not fit the schema, so that the rest can be compiled. It gives them as `faults`.
 * The spec and its rules stay, even where they lack a required field, and every rule keeps its index.
 */
export function withoutSchemaFaults(document: Document): { value: Resource; faults: Diagnostic[] } {
  let { value } = document;
  const faults: Diagnostic[] = [];
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const found = checkDocument({ value }).filter(isError);
    const before = value;
    faults.push(...found);
    const places = found
      .filter(({ path, onKey, message }) => !isFrame(path) || !onKey || !message.startsWith('missing'))
      .map(({ path }) => exclusionAround(path) ?? path);
    const distinct = new Map(places.map((path) => [JSON.stringify(path), path]));
    // The last fault comes first, so that the removal of a list's item moves none that is still to be removed.
    for (const path of [...distinct.values()].toReversed()) value = remove(value, path, isFrame(path)) as Resource;
    if (value === before) return { value, faults };
  }
  return { value: {}, faults };
}

/** An exclusion that lost only its faulty field would exempt more than was meant, so the whole of it is removed. */
function exclusionAround(path: JsonPath): JsonPath | undefined {
  const [exclusion] = EXCLUSION.exec(`${path.join('/')}/`) ?? [];
  return exclusion ? path.slice(0, exclusion.split('/').length - 1) : undefined;
}

function isFrame(path: JsonPath): boolean {
  return /^(?:spec(?:\/rules\/\d+)?)?$/.test(path.join('/'));
}

function remove(value: Json | undefined, [step, ...rest]: JsonPath, leavesEmpty: boolean): Json | undefined {
  if (step === undefined) return leavesEmpty ? {} : undefined;
  if (!Array.isArray(value) && !isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    meter(10);
    const kept = key === String(step) ? remove(item, rest, leavesEmpty) : item;
    return kept === undefined ? [] : [[key, kept] as const];
  });
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
