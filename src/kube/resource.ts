// This folder holds what Thyra knows about Kubernetes without a cluster: resources and their types, discovery, label
// selectors, image references, and the schemas of the built-in kinds. It knows nothing about policies.
import type { JsonObject } from '../values/json.ts';

export type GroupVersionKind = { group: string; version: string; kind: string };

export type GroupVersionResource = { group: string; version: string; resource: string };

export type OwnerReference = {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
};

export type Metadata = JsonObject & {
  name?: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
};

/** A Kubernetes object as plain JSON, with every field that it came with. */
export type Resource = JsonObject & { apiVersion?: string; kind?: string; metadata?: Metadata };

/** The API server gives every Namespace this label, with its name as the value. */
export const NAMESPACE_LABEL = 'kubernetes.io/metadata.name';

export function parseApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function formatApiVersion({ group, version }: { group: string; version: string }): string {
  return group ? `${group}/${version}` : version;
}

export function isNamespace({ group, kind }: Pick<GroupVersionKind, 'group' | 'kind'>): boolean {
  return kind === 'Namespace' && group === '';
}

export function kindOf(resource: Resource): GroupVersionKind {
  const { group, version } = parseApiVersion(resource.apiVersion ?? '');
  return { group, version, kind: resource.kind ?? '' };
}
