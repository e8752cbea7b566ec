import { Counter } from 'prom-client';
import type { ApiClient } from '../../cluster/api-client.ts';
import type { Address } from '../../cluster/paths.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Metadata } from '../../kube/resource.ts';
import type { Host } from '../framework/host.ts';
import { perHost } from '../framework/per-host.ts';

export function cleanupUser({ flags }: Host): string | undefined {
  return typeof flags.cleanupAs === 'string' ? flags.cleanupAs : undefined;
}

/** With a user of its own, the rights that generate needs do not let a label or a cleanup policy delete. */
export function cleanupClient(host: Host): ApiClient {
  const user = cleanupUser(host);
  return user ? host.cluster.api.impersonating(user) : host.cluster.api;
}

/** Deletes the very version that was judged, or throws 409. False if it had already gone. */
export async function deleteExactly(
  host: Host,
  { group, version, resource }: Address,
  { namespace, name = '', uid = '', resourceVersion = '' }: Metadata,
  cause: 'policy' | 'ttl',
  propagationPolicy: string | undefined,
): Promise<boolean> {
  const options = { preconditions: { uid, resourceVersion }, ...(propagationPolicy && { propagationPolicy }) };
  const deleted = await cleanupClient(host).delete({ group, version, resource, namespace, name }, options);
  if (deleted) deletionsOf(host).inc({ resource: typeKey({ group, resource }), cause });
  return deleted;
}

const deletionsOf = perHost(
  ({ registry }) =>
    new Counter({
      name: 'thyra_cleanup_deletions_total',
      help: 'Resources deleted by a cleanup policy or by the ttl label.',
      labelNames: ['resource', 'cause'],
      registers: [registry],
    }),
);
