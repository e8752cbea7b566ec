import type { ApiClient } from '../../cluster/api-client.ts';
import { hasStatus } from '../../cluster/api-error.ts';
import type { Address } from '../../cluster/paths.ts';
import type { Metadata } from '../../kube/resource.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import type { Host } from '../framework/host.ts';
import { countDeletion } from './metrics.ts';

export function cleanupUser({ flags }: Host): string | undefined {
  return typeof flags.cleanupAs === 'string' ? flags.cleanupAs : undefined;
}

/** Cleanup acts as a user of its own, so that a label or a cleanup policy cannot delete with generate's rights. */
export function cleanupClient(host: Host): ApiClient {
  const user = cleanupUser(host);
  return user ? host.cluster.api.impersonating(user) : host.cluster.api;
}

/** Deletes the very version that was judged, or throws 409. False if it had already gone. The ttl label has no `policy`. */
export async function deleteExactly(
  host: Host,
  { group, version, resource }: Address,
  { namespace, name = '', uid = '', resourceVersion = '' }: Metadata,
  policy: PolicyIdentity | undefined,
  propagationPolicy: string | undefined,
): Promise<boolean> {
  const options = { preconditions: { uid, resourceVersion }, ...(propagationPolicy && { propagationPolicy }) };
  const type = { group, version, resource };
  const deletion = { type, namespace, policy, propagationPolicy };
  try {
    const deleted = await cleanupClient(host).delete({ ...type, namespace, name }, options);
    if (deleted) countDeletion(host, deletion, 'deleted');
    return deleted;
  } catch (error) {
    if (!hasStatus(error, 409)) countDeletion(host, deletion, 'failed');
    throw error;
  }
}
