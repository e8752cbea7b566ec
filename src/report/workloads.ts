// Rolls results up to the workload that people edit: a Pod to its ReplicaSet, and that to its Deployment.
import type { ForbiddenCalls } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { formatApiVersion } from '../kube/resource.ts';
import { keyOf, type Assessment, type ReportedResource } from './results.ts';

/** The kinds that a workload controller makes. A Deployment that an operator owns is still a workload. */
const MADE_BY_CONTROLLERS = [
  { group: '', version: 'v1', resource: 'pods', kind: 'Pod' },
  { group: '', version: 'v1', resource: 'replicationcontrollers', kind: 'ReplicationController' },
  { group: 'apps', version: 'v1', resource: 'replicasets', kind: 'ReplicaSet' },
  { group: 'batch', version: 'v1', resource: 'jobs', kind: 'Job' },
];

const REVISION = 'deployment.kubernetes.io/revision';

export interface Workload extends ReportedResource {
  /** Its own assessment comes first, if it has one. */
  readonly assessments: readonly Assessment[];
}

export class Owners {
  /** By the key of what is owned. */
  readonly #owners = new Map<string, ReportedResource>();
  readonly #references = new Map<string, ReportedResource>();
  /** The revision of each ReplicaSet that has no Pods, and the latest revision of each Deployment. */
  readonly #idleRevisions = new Map<string, number>();
  readonly #latestRevisions = new Map<string, number>();

  /** Lists only metadata. A list that is forbidden does not end the others. */
  async read(cluster: Cluster, namespace: string | undefined, forbidden: ForbiddenCalls): Promise<void> {
    let hasReadPods = false;
    const list = async ({ kind, ...type }: (typeof MADE_BY_CONTROLLERS)[number]): Promise<void> => {
      for await (const { items } of cluster.api.pages({ ...type, namespace, metadataOnly: true }, undefined, true)) {
        for (const { metadata = {} } of items) {
          const { namespace: within = '', name = '', ownerReferences = [], annotations } = metadata;
          const owner = ownerReferences.find(({ controller }) => controller);
          // A Node owns the mirror of a static Pod, and is no workload.
          if (!owner || owner.kind === 'Node') continue;
          const reference = { apiVersion: owner.apiVersion, kind: owner.kind, namespace: within, name: owner.name };
          const key = keyOf(reference);
          if (!this.#references.has(key)) this.#references.set(key, reference);
          const owned = keyOf({ apiVersion: formatApiVersion(type), kind, namespace: within, name });
          this.#owners.set(owned, this.#references.get(key) ?? reference);
          if (kind === 'ReplicaSet' && hasReadPods) this.#noteRevision(owned, key, Number(annotations?.[REVISION]));
        }
      }
      hasReadPods ||= kind === 'Pod';
    };
    for (const type of MADE_BY_CONTROLLERS) await forbidden.attempt(`the owners of ${type.resource}`, list(type));
  }

  #noteRevision(replicaSet: string, deployment: string, revision: number): void {
    if (Number.isNaN(revision)) return;
    this.#latestRevisions.set(deployment, Math.max(revision, this.#latestRevisions.get(deployment) ?? 0));
    if (!this.#references.has(replicaSet)) this.#idleRevisions.set(replicaSet, revision);
  }

  /**
   * A Deployment keeps the ReplicaSets of its earlier revisions, with no Pods. Their results would make it fail long
   * after it was mended, with nothing left to edit.
   */
  isPastRevision(resource: ReportedResource): boolean {
    const key = keyOf(resource);
    const [revision, owner] = [this.#idleRevisions.get(key), this.#owners.get(key)];
    return revision !== undefined && owner !== undefined && revision < (this.#latestRevisions.get(keyOf(owner)) ?? 0);
  }

  workloadOf(resource: ReportedResource): ReportedResource {
    let workload = resource;
    // Anyone can write an owner reference, so the chain may loop.
    for (let step = 0; step < MADE_BY_CONTROLLERS.length; step++) {
      const owner = this.#owners.get(keyOf(workload));
      if (!owner) break;
      workload = owner;
    }
    return workload;
  }
}

export function rollUp(assessments: Iterable<Assessment>, owners: Owners): Workload[] {
  const workloads = new Map<string, ReportedResource & { assessments: Assessment[] }>();
  for (const assessment of assessments) {
    const owner = owners.workloadOf(assessment);
    const key = keyOf(owner);
    const known = workloads.get(key);
    const { apiVersion, kind, namespace, name } = owner;
    if (!known) workloads.set(key, { apiVersion, kind, namespace, name, assessments: [assessment] });
    else if (owner === assessment) known.assessments.unshift(assessment);
    else known.assessments.push(assessment);
  }
  return [...workloads.values()];
}
