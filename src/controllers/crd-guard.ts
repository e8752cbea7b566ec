import { tolerate } from '../cluster/api-error.ts';
import { WorkQueue } from '../cluster/work-queue.ts';
import { deletionGuard } from '../install/guard.ts';
import type { Host } from './framework/host.ts';

/**
 * Creates a copy of the guard on the CRDs that is in nobody's manifests. `kubectl delete -f` deletes the original
 * right after that has refused it the CRDs, so without the copy a second run would delete every policy.
 */
export function copyCrdGuard(host: Host): void {
  const { cluster, log, name } = host;
  const work = async (): Promise<void> => {
    for (const object of deletionGuard(`${name}-keep-crds-copy`)) {
      await tolerate(cluster.api.create(await cluster.locate(object), object), 409);
    }
  };
  host.whileLeader((signal) => new WorkQueue({ log, signal }, { name: 'crd-guard', work }).add('guard'));
}
