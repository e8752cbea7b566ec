import { hasStatus } from '../../cluster/api-error.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { formatPath } from '../../cluster/paths.ts';
import type { Resource } from '../../kube/resource.ts';
import { objectsAt } from '../../values/json.ts';
import { referenceTo } from '../events/event.ts';

const MAX_VERSIONS = 12;

/** `none` is no such version, `expired` one that etcd has compacted, and `unknown` one that cannot be read. */
export type PastVersion = Resource | 'none' | 'expired' | 'unknown';

/** The last versions of a stored resource. Each is read once, when it is first needed. */
export class History {
  readonly live: Resource;
  readonly #cluster: Cluster;
  readonly #earlier: Promise<PastVersion>[] = [];

  constructor(cluster: Cluster, live: Resource) {
    this.#cluster = cluster;
    this.live = live;
  }

  /** The version that replaced the given one or, given none, the version that was created. */
  async versionAfter(resourceVersion: string | undefined): Promise<PastVersion> {
    let later = this.live;
    for (let at = 0; at < MAX_VERSIONS; at++) {
      const earlier = await (this.#earlier[at] ??= this.#readBefore(later));
      if (earlier === 'none' && resourceVersion === undefined) return later;
      if (typeof earlier === 'string') return earlier;
      if (earlier.metadata?.resourceVersion === resourceVersion) return later;
      if (Number(earlier.metadata?.resourceVersion) < Number(resourceVersion)) return 'none';
      later = earlier;
    }
    return 'unknown';
  }

  // A watch would have to start from the old version, which may be days old. A list can go back from the new one.
  async #readBefore(later: Resource): Promise<PastVersion> {
    const subject = referenceTo(later);
    const resourceVersion = Number(later.metadata?.resourceVersion) - 1;
    if (!Number.isSafeInteger(resourceVersion)) return 'unknown';
    const fieldSelector = `metadata.name=${subject.name.replace(/[\\,=]/g, '\\$&')}`;
    const query = { fieldSelector, resourceVersion, resourceVersionMatch: 'Exact' };
    try {
      const list = await this.#cluster.api.call('GET', formatPath(await this.#cluster.locate(subject), query));
      const item = objectsAt(list, 'items')[0] as Resource | undefined;
      if (!item || item.metadata?.uid !== subject.uid) return 'none';
      // An aggregated API may ignore the version that was asked for.
      if (item.metadata?.resourceVersion === later.metadata?.resourceVersion) return 'unknown';
      return { apiVersion: subject.apiVersion, kind: subject.kind, ...item };
    } catch (error) {
      if (hasStatus(error, 410)) return 'expired';
      if (hasStatus(error, 400, 403, 405, 422)) return 'unknown';
      throw error;
    }
  }
}
