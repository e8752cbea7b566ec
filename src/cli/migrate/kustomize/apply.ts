// Applies kustomize's patches to a policy, as kustomize does for a custom resource.
import { kindOf, type Resource } from '../../../kube/resource.ts';
import { compileSelector, parseSelector } from '../../../kube/selector.ts';
import { isObject, type Json, type JsonObject } from '../../../values/json.ts';
import { applyPatch, toPatchOperations } from '../../../values/json/patch.ts';
import { compileRegex } from '../../../values/text/regex.ts';
import type { PatchEntry } from './read.ts';

/** A policy or exception as a kustomization sees it. A target may use any name that it has had on the way. */
export interface KustomizedPolicy {
  readonly value: Resource;
  readonly names: readonly string[];
}

export function selects(target: JsonObject, { value, names }: KustomizedPolicy): boolean {
  const fits = (field: string, texts: readonly string[]): boolean =>
    !target[field] || texts.some((text) => compileRegex(`^(?:${String(target[field])})$`).test(text));
  const holds = (field: string, entries: Record<string, string> | undefined): boolean =>
    compileSelector({ matchExpressions: parseSelector(target[field] ? String(target[field]) : null) })(entries);
  const { group, version, kind } = kindOf(value);
  const { namespace, labels, annotations } = value.metadata ?? {};
  return (
    fits('group', [group]) &&
    fits('version', [version]) &&
    fits('kind', [kind]) &&
    fits('name', names) &&
    (!namespace || fits('namespace', [namespace])) &&
    holds('labelSelector', labels) &&
    holds('annotationSelector', annotations)
  );
}

/** The parts of an entry that apply to a resource. A strategic merge patch with no target names its own. */
export function bodiesFor({ target, bodies }: PatchEntry, seen: KustomizedPolicy): Json[] {
  if (target) return selects(target, seen) ? [...bodies] : [];
  return bodies.filter((body) => {
    const { kind, metadata } = (isObject(body) ? body : {}) as Resource;
    const { namespace } = seen.value.metadata ?? {};
    const isElsewhere = namespace && metadata?.namespace && metadata.namespace !== namespace;
    return kind === seen.value.kind && seen.names.includes(metadata?.name ?? '') && !isElsewhere;
  });
}

/** Gives undefined if the patch deletes the resource. Throws an EvaluationError if it does not apply. */
export function applyBody(value: Resource, body: Json): Resource | undefined {
  if (Array.isArray(body))
    return applyPatch(value as Json, toPatchOperations(body), { replaceMissingKey: true }) as Resource;
  const merged = merge(value as Json, body) as Resource | undefined;
  const { apiVersion, kind, metadata } = value;
  const identity = { name: metadata?.name, ...(metadata?.namespace && { namespace: metadata.namespace }) };
  return merged && ({ ...merged, apiVersion, kind, metadata: { ...merged.metadata, ...identity } } as Resource);
}

// Kustomize knows no merge keys for a custom resource, so it replaces lists whole.
function merge(current: Json | undefined, patch: Json): Json | undefined {
  if (!isObject(patch)) return patch ?? undefined;
  const { $patch: directive, ...fields } = patch;
  if (directive === 'delete') return undefined;
  const base = isObject(current) && directive !== 'replace' ? current : {};
  const merged = Object.entries(fields).map(([key, value]) => [key, merge(base[key], value)]);
  return Object.fromEntries(
    [...new Map([...Object.entries(base), ...merged] as [string, Json | undefined][])].filter(
      ([, value]) => value !== undefined,
    ),
  ) as Json;
}

/** Whether an entry picks resources by their labels alone and changes only metadata, and so fits the new kinds too. */
export function fitsAnyKind({ target, bodies }: PatchEntry): boolean {
  const changesMetadata = (body: Json): boolean =>
    Array.isArray(body)
      ? body.every((operation) => isObject(operation) && String(operation['path']).startsWith('/metadata/'))
      : isObject(body) && body['spec'] === undefined;
  return (
    Boolean(target) &&
    !['group', 'version', 'kind', 'name'].some((field) => target?.[field]) &&
    bodies.every(changesMetadata)
  );
}
