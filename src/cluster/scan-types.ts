import { LRUCache } from 'lru-cache';
import type { AdmissionRequest, Operation } from '../kube/admission.ts';
import { type ApiResource, type Discovery, selectsRow } from '../kube/discovery.ts';
import type { Resource } from '../kube/resource.ts';
import type { Target } from '../runtime/rule.ts';

const MAX_REMEMBERED_SEARCHES = 1000;

/** The rules of a large policy mostly name the same kinds, and each search goes through all that a cluster serves. */
const searches = new WeakMap<Discovery, LRUCache<string, readonly ApiResource[]>>();

/** The stored types that some targets name, each once, in the most preferred version that a target allows. */
export function scanTypes(discovery: Discovery, targets: readonly Target[]): readonly ApiResource[] {
  const known = searches.get(discovery) ?? new LRUCache({ max: MAX_REMEMBERED_SEARCHES });
  const key = JSON.stringify(targets, ['group', 'version', 'kind', 'resource', 'subresource', 'scope']);
  const types = known.get(key) ?? search(discovery, targets);
  searches.set(discovery, known.set(key, types));
  return types;
}

function search(discovery: Discovery, targets: readonly Target[]): ApiResource[] {
  const found = new Map<string, ApiResource>();
  for (const row of discovery.resources) {
    if (row.subresource || !row.verbs.includes('list') || found.has(typeKey(row))) continue;
    if (targets.some((target) => targetsType(target, row))) found.set(typeKey(row), row);
  }
  return [...found.values()];
}

export function targetsType(target: Target, row: ApiResource): boolean {
  return selectsRow(target, row) && (target.scope === undefined || (target.scope === 'Namespaced') === row.namespaced);
}

/** Names a type across its versions. */
export function typeKey({ group, resource }: { group: string; resource: string }): string {
  return group ? `${resource}.${group}` : resource;
}

/** The request by which a stored resource is judged. It comes from no user. */
export function storedRequest(row: ApiResource, object: Resource, operation: Operation = 'CREATE'): AdmissionRequest {
  const { group, version, kind, resource } = row;
  return {
    uid: '',
    kind: { group, version, kind },
    resource: { group, version, resource },
    name: object.metadata?.name,
    namespace: object.metadata?.namespace,
    operation,
    userInfo: {},
    object,
    oldObject: operation === 'CREATE' ? null : object,
  };
}
