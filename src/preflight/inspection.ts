// What each check of the preflight is given, and what it gives back.
import { tolerate } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Collection } from '../cluster/paths.ts';
import { scanTypes } from '../cluster/scan-types.ts';
import type { ClusterSettings } from '../controllers/settings/settings.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { ApiResource } from '../kube/discovery.ts';
import type { Resource } from '../kube/resource.ts';
import type { Document } from '../policy/document.ts';
import type { Ports } from '../runtime/ports.ts';
import type { JsonObject } from '../values/json.ts';
import type { KyvernoInstallation } from './kyverno.ts';

/** A cluster as it is, and Thyra as it would be installed there. */
export interface Inspection {
  readonly cluster: Cluster;
  readonly ports: Ports;
  readonly kyverno: KyvernoInstallation;
  /** The values of Thyra's chart. */
  readonly values: JsonObject;
  readonly settings: ClusterSettings;
  /** This holds every stored policy, exception and GlobalContextEntry. */
  readonly documents: readonly Document[];
  /** Those documents as the server would compile them. */
  readonly set: PolicySet;
}

/** Something that makes the switch unsafe. */
export interface Hazard {
  readonly check: 'load' | 'meaning' | 'rights' | 'authors' | 'exceptions' | 'generated' | 'pending' | 'crds';
  /** This is `Kind/name` or `Kind/namespace/name`, as `--accept` takes it. */
  readonly subject: string;
  readonly problem: string;
  readonly remedy: string;
}

export function nameOf({ kind, metadata }: Resource): string {
  return [kind, metadata?.namespace, metadata?.name].filter(Boolean).join('/');
}

/** A type that the cluster does not serve has no objects. */
export async function listServed(cluster: Cluster, collection: Collection): Promise<Resource[]> {
  return (await tolerate(cluster.api.list(collection), 404)) ?? [];
}

/** Gives every type that can be listed and deleted, in its preferred version. */
export function storedTypes(cluster: Cluster): ApiResource[] {
  const everything = { group: '*', version: '*', kind: '*', resource: '*', subresource: '', operations: [] };
  return scanTypes(cluster.discovery.current, [everything]).filter(({ verbs }) => verbs.includes('delete'));
}
