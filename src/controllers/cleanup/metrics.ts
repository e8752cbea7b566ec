// Counts deletions, under Thyra's name and under the three pairs of names that Kyverno has for them.
import { Counter } from 'prom-client';
import { typeKey } from '../../cluster/scan-types.ts';
import type { GroupVersionResource } from '../../kube/resource.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import { type Host, oncePerServer } from '../framework/host.ts';

/** Namespaces come and go, so past this many the new ones are counted together. */
const MAX_NAMESPACES = 500;

export interface Deletion {
  readonly type: GroupVersionResource;
  readonly namespace: string | undefined;
  /** A deletion by the ttl label has none. */
  readonly policy: PolicyIdentity | undefined;
  readonly propagationPolicy: string | undefined;
}

export function countDeletion(host: Host, deletion: Deletion, outcome: 'deleted' | 'failed'): void {
  const { type, namespace = '', policy, propagationPolicy = '' } = deletion;
  const { all, ttl, cleanup, deleting, namespaces } = metricsOf(host);
  if (outcome === 'deleted') all.inc({ resource: typeKey(type), cause: policy ? 'policy' : 'ttl' });
  if (namespaces.size < MAX_NAMESPACES) namespaces.add(namespace);
  const place = { resource_namespace: namespaces.has(namespace) ? namespace : '_other' };
  if (!policy) {
    const { group, version, resource } = type;
    return ttl[outcome].inc({
      ...place,
      resource_group: group,
      resource_version: version,
      resource_resource: resource,
    });
  }
  const labels = {
    ...place,
    policy_type: policy.kind,
    policy_namespace: policy.namespace ?? '',
    policy_name: policy.name,
    deletion_propagation: propagationPolicy,
  };
  if (policy.kind.endsWith('DeletingPolicy')) deleting[outcome].inc({ ...labels, resource: type.resource });
  else
    cleanup[outcome].inc({ ...labels, resource_kind: host.cluster.discovery.current.findResource(type)?.kind ?? '' });
}

const metricsOf = oncePerServer(({ registry }) => {
  const counter = (name: string, help: string, labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers: [registry] });
  const pair = (controller: string, by: string, labels: string[]): Record<'deleted' | 'failed', Counter> => ({
    deleted: counter(`kyverno_${controller}_controller_deletedobjects_total`, `Resources deleted by ${by}.`, labels),
    failed: counter(`kyverno_${controller}_controller_errors_total`, `Deletions by ${by} that failed.`, labels),
  });
  const ofPolicies = ['resource_namespace', 'policy_type', 'policy_namespace', 'policy_name', 'deletion_propagation'];
  return {
    all: counter('thyra_cleanup_deletions_total', 'Resources deleted by a cleanup policy or by the ttl label.', [
      'resource',
      'cause',
    ]),
    ttl: pair('ttl', 'the ttl label', [
      'resource_namespace',
      'resource_group',
      'resource_version',
      'resource_resource',
    ]),
    cleanup: pair('cleanup', 'a cleanup policy', [...ofPolicies, 'resource_kind']),
    deleting: pair('deleting', 'a DeletingPolicy', [...ofPolicies, 'resource']),
    namespaces: new Set<string>(),
  };
});
