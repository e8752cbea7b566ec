// An API server does not say which policies it has loaded: `status.observedGeneration` is the controller manager's.
// But it loads them in the order that they were stored, so once it runs a new one, it runs all before it.
import { randomUUID } from 'node:crypto';
import { ApiError } from '../../cluster/api-error.ts';
import { formatPath } from '../../cluster/paths.ts';
import { pause } from '../../cluster/timing.ts';
import { policyAndBinding, type NativeKind } from '../../convert/native/pair.ts';
import type { Resource } from '../../kube/resource.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import type { Host } from '../framework/host.ts';

const POLL_MS = 100;
const PATIENCE_MS = 10_000;
/**
 * Each API server loads policies by itself, and a client cannot choose which one it reaches. So each trial has a
 * connection of its own. If one of three servers lags, this many miss it about once in 3,000 hand-overs.
 */
const REFUSALS_IN_A_ROW = 20;
const LEASES = { group: 'coordination.k8s.io', version: 'v1', resource: 'leases' };

/** How a policy of each kind refuses whatever it matches. */
const REFUSALS = {
  ValidatingAdmissionPolicy: {
    spec: { validations: [{ expression: 'false' }] },
    binding: { validationActions: ['Deny'] },
  },
  MutatingAdmissionPolicy: {
    spec: {
      reinvocationPolicy: 'Never',
      mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: "[JSONPatch{op: 'remove', path: '/absent'}]" } }],
    },
    binding: {},
  },
};

/** Stores a policy that refuses one made-up Lease, and tries that Lease as a dry run. Throws if it keeps getting in. */
export async function probe(host: Host, kind: NativeKind, signal: AbortSignal): Promise<void> {
  const { cluster } = host;
  const name = `${host.name}-load-probe`;
  const lease = { apiVersion: `${LEASES.group}/${LEASES.version}`, kind: 'Lease', metadata: { name: randomUUID() } };
  const objects = refusing(lease.metadata.name, name, kind, host);
  const remove = async (): Promise<void> => {
    for (const object of objects)
      await cluster.api.delete({ ...(await cluster.locate(object)), name: object.metadata?.name ?? '' });
  };
  await remove();
  try {
    for (const object of objects) await cluster.api.create(await cluster.locate(object), object);
    const giveUpAt = performance.now() + PATIENCE_MS;
    for (let refusals = 0; refusals < REFUSALS_IN_A_ROW;) {
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
      const answer = await tryLease(host, lease);
      refusals = answer.includes(`'${name}'`) ? refusals + 1 : 0;
      if (refusals === 0 && performance.now() > giveUpAt) {
        throw new Error(`a trial ${kind} did not refuse its request: ${answer}`);
      }
    }
  } finally {
    await remove();
  }
}

async function tryLease({ cluster, namespace }: Host, lease: Resource): Promise<string> {
  const path = formatPath({ ...LEASES, namespace }, { dryRun: 'All' });
  try {
    await cluster.api.call('POST', path, { body: lease, headers: { connection: 'close' } });
    return 'it was admitted';
  } catch (error) {
    if (error instanceof ApiError) return error.message;
    throw error;
  }
}

/** The binding names the Lease too, so that it is not taken for that of an earlier probe. */
function refusing(lease: string, name: string, kind: NativeKind, host: Host): Resource[] {
  const { group, version, resource } = LEASES;
  const rule = { apiGroups: [group], apiVersions: [version], operations: ['CREATE'], resources: [resource] };
  const match = { resourceRules: [{ ...rule, resourceNames: [lease] }] };
  return policyAndBinding({
    kind,
    version: host.cluster.discovery.current.findKind({ group: NATIVE_GROUP, kind })?.version,
    metadata: { name, labels: { 'app.kubernetes.io/managed-by': host.name } },
    spec: { ...REFUSALS[kind].spec, failurePolicy: 'Fail', matchConstraints: match },
    binding: { ...REFUSALS[kind].binding, matchResources: match },
  });
}
