// The Kubernetes client. A `Cluster` holds the API client, discovery and the signal that ends them. `Cache` follows a
// collection by a watch, `WorkQueue` retries work by key, and leader.ts and membership.ts use Leases. Objects stay
// plain JSON throughout:
//
//   const cluster = await Cluster.open({ kubeconfig });
//   const pod = await cluster.read({ apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web' });
import { setMaxListeners } from 'node:events';
import type { Resource } from '../kube/resource.ts';
import type { ResourceQuery, ResourceRef } from '../runtime/ports.ts';
import { ApiClient } from './api-client.ts';
import { type ConnectionOptions, findConnection } from './connection.ts';
import { LiveDiscovery } from './discovery.ts';
import type { Address } from './paths.ts';
import type { Log, Session } from './session.ts';
import { Transport, type Connection } from './transport.ts';

export interface ClusterOptions extends ConnectionOptions {
  /** A server sets this, so that discovery follows new CRDs and lookups are served from watches. */
  readonly follow?: boolean;
  readonly log?: Log;
}

const SILENT: Log = { debug() {}, info() {}, warn() {} };

/** One cluster, from `open` until `close`, which ends every watch, queue and election that was given its signal. */
export class Cluster implements Session {
  /** This name is for display. It is the kubeconfig's context, or else the server's address. */
  readonly name: string;
  readonly api: ApiClient;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly discovery: LiveDiscovery;
  readonly follows: boolean;
  /** The Pod's own namespace, or that of the kubeconfig's context. */
  readonly namespace: string | undefined;
  readonly #life = new AbortController();

  /** Rejects if the API server cannot be reached. */
  static async open(options: ClusterOptions): Promise<Cluster> {
    const cluster = new Cluster(await findConnection(options), options);
    try {
      await cluster.discovery.refresh();
    } catch (error) {
      await cluster.close();
      throw error;
    }
    if (cluster.follows) cluster.discovery.follow();
    return cluster;
  }

  private constructor(connection: Connection, { follow = false, log = SILENT }: ClusterOptions) {
    this.api = new ApiClient(new Transport(connection));
    this.name = connection.context ?? connection.server;
    this.log = log;
    this.signal = this.#life.signal;
    this.follows = follow;
    this.namespace = connection.namespace;
    this.discovery = new LiveDiscovery(this);
    setMaxListeners(0, this.signal);
  }

  /** Finds the collection that holds a kind. The namespace is ignored for a cluster-wide kind. */
  async locate({ apiVersion, kind, namespace }: Partial<ResourceQuery>): Promise<Address> {
    const { group, version, resource, namespaced } = await this.discovery.resolve(apiVersion, kind ?? '');
    return { group, version, resource, namespace: namespaced ? namespace : undefined };
  }

  /** Reads from the API server and not from a cache. Gives undefined where there is no such resource. */
  async read(ref: ResourceRef): Promise<Resource | undefined> {
    return this.api.get({ ...(await this.locate(ref)), name: ref.name, subresource: ref.subresource });
  }

  async close(): Promise<void> {
    this.#life.abort();
    await this.api.close();
  }
}
