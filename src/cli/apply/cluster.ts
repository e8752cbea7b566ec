import { Cluster } from '../../cluster/cluster.ts';
import { livePorts } from '../../cluster/live-ports.ts';
import { scanTypes } from '../../cluster/scan-types.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { declaredEntry } from '../../offline/lookups/global-context.ts';
import type { Subject } from '../../offline/input/subject.ts';
import type { Ports } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { refuse } from '../../offline/input/input-error.ts';
import type { InputFlags } from '../input-flags.ts';

export interface LiveInputs {
  readonly ports: Ports;
  /** The local subjects, and then a page at a time what the sets are about. The connection closes at the end. */
  subjects(local: Iterable<Subject>, sets: readonly PolicySet[], names: readonly string[]): AsyncIterable<Subject>;
}

/** A resource that the files hold comes before the cluster's, as it would once they were applied. */
export async function openCluster(flags: InputFlags, offline: Ports): Promise<LiveInputs> {
  const cluster = await Cluster.open({ kubeconfig: flags.kubeconfig, context: flags.context });
  const live = livePorts(cluster, {
    ...offline,
    async globalContext(name, projection) {
      const entry = await ports.getResource({ apiVersion: 'kyverno.io/v2', kind: 'GlobalContextEntry', name });
      if (!entry) throw new EvaluationError(`there is no GlobalContextEntry ${name}`);
      return declaredEntry(entry, projection, ports);
    },
  });
  const ports: Ports = {
    ...live,
    addressesOf: offline.addressesOf,
    roles: flags.userinfo ? offline.roles : live.roles,
    getResource: (ref) => offline.getResource(ref) ?? live.getResource(ref),
  };
  return {
    ports,
    async *subjects(local, sets, names) {
      try {
        yield* local;
        const unseen = new Set(names);
        for await (const subject of stored(cluster, sets, flags)) {
          const name = subject.resource.metadata?.name ?? '';
          unseen.delete(name);
          if (names.length === 0 || names.includes(name)) yield subject;
        }
        if (unseen.size > 0)
          refuse(`${[...unseen].join(', ')}: neither a file nor a resource that the policies are about`);
      } finally {
        await cluster.close();
      }
    },
  };
}

async function* stored(cluster: Cluster, sets: readonly PolicySet[], flags: InputFlags): AsyncGenerator<Subject> {
  const targets = sets.flatMap(({ policies }) =>
    policies.flatMap(({ rules }) => rules.flatMap((rule) => rule.targets)),
  );
  for (const type of scanTypes(cluster.discovery.current, targets)) {
    if (flags.clusterWideResources ? type.namespaced : flags.namespace && !type.namespaced) continue;
    for await (const { items } of cluster.api.pages({
      ...type,
      namespace: type.namespaced ? flags.namespace : undefined,
    })) {
      yield* items.map((resource) => ({ resource }));
    }
  }
}
