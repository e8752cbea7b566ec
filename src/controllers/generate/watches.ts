import { hasStatus } from '../../cluster/api-error.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { childController } from '../../cluster/timing.ts';
import { follow } from '../../cluster/watch.ts';
import type { GroupVersionResource, Metadata, Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import type { Downstream, DownstreamIndex } from './downstreams.ts';
import { type Origin, type TargetAddress, targetKey, verifyOrigin } from './origin.ts';

export interface WatchEvents {
  /** A synchronized resource is new, changed or gone. `change` names the version that was seen. */
  drifted(origin: Origin, change: string): void;
  sourceChanged(downstream: Downstream, source: string): void;
  /** An object of a cloned type was seen or deleted. It need not be a source yet. */
  candidateSeen(type: string, metadata: Metadata, exists: boolean): void;
}

interface Watched {
  readonly type: GroupVersionResource;
  readonly life: AbortController;
  /** Resolves to the latest failure until there has been a whole list, and to nothing after that. */
  failure: Promise<unknown>;
  followsSources: boolean;
}

export function changeKey(target: TargetAddress, version: string | undefined): string {
  return `${targetKey(target)} ${version}`;
}

/** Keeps the index of synchronized resources current, and says when one of them or a clone's source changes. */
export class Watches {
  readonly #session: Session;
  readonly #key: Buffer;
  readonly #index: DownstreamIndex;
  readonly #events: WatchEvents;
  readonly #watched = new Map<string, Watched>();

  constructor(session: Session, key: Buffer, index: DownstreamIndex, events: WatchEvents) {
    this.#session = session;
    this.#key = key;
    this.#index = index;
    this.#events = events;
  }

  /** Throws unless every synchronized resource of these types is known. */
  async ready(types: readonly GroupVersionResource[]): Promise<void> {
    for (const watched of types.map((type) => this.start(type))) {
      const failure = await watched.failure;
      if (failure && !hasStatus(failure, 404)) throw failure;
    }
  }

  start({ group, version, resource }: GroupVersionResource): Watched {
    const type = { group, version, resource };
    let watched = this.#watched.get(typeKey(type));
    if (!watched) {
      watched = {
        type,
        life: childController(this.#session.signal),
        failure: Promise.resolve(),
        followsSources: false,
      };
      this.#watched.set(typeKey(type), watched);
      this.#followDownstreams(watched);
    }
    return watched;
  }

  /** Clone sources carry no label to select on, so this watches the metadata of every object of the clone's type. */
  followSources(target: GroupVersionResource): void {
    const watched = this.start(target);
    if (watched.followsSources) return;
    watched.followsSources = true;
    const type = typeKey(target);
    let isListing = false;
    const changed = ({ metadata: { namespace = '', name } = {} }: Resource): void => {
      if (isListing) return;
      for (const downstream of this.#index.clonedFrom(type, namespace))
        this.#events.sourceChanged(downstream, `${namespace}/${name}`);
    };
    void follow(
      { ...this.#session, signal: watched.life.signal },
      { ...watched.type, metadataOnly: true },
      {
        listing: () => (isListing = true),
        listed: () => {
          isListing = false;
          // Any source may have changed while nothing was watching.
          for (const downstream of this.#index.ofType(type)) {
            if (downstream.origin.source !== undefined)
              this.#events.sourceChanged(downstream, downstream.origin.source);
          }
        },
        seen: (found) => {
          changed(found);
          this.#events.candidateSeen(type, found.metadata ?? {}, true);
        },
        deleted: (found) => {
          changed(found);
          this.#events.candidateSeen(type, found.metadata ?? {}, false);
        },
      },
    );
  }

  keepOnly(types: readonly GroupVersionResource[]): void {
    const wanted = new Set(types.map(typeKey));
    for (const [type, { life }] of this.#watched) {
      if (wanted.has(type)) continue;
      life.abort();
      this.#watched.delete(type);
    }
  }

  #followDownstreams(watched: Watched): void {
    const { type, life } = watched;
    const targetOf = ({ metadata }: Resource): TargetAddress => ({
      ...type,
      namespace: metadata?.namespace,
      name: metadata?.name ?? '',
    });
    let unseen = new Map<string, Downstream>();
    let isListed = false;
    let wake: (failure: unknown) => void;
    watched.failure = new Promise((resolve) => (wake = resolve));
    const settle = (failure: unknown): void => {
      wake(failure);
      watched.failure = Promise.resolve(failure);
    };
    life.signal.addEventListener('abort', () => settle(new Error('the watch has ended')));
    void follow(
      { ...this.#session, signal: life.signal },
      { ...type, labelSelector: GenerateLabel.policyName, metadataOnly: true },
      {
        listing: () =>
          (unseen = new Map(
            this.#index.ofType(typeKey(type)).map((downstream) => [targetKey(downstream.target), downstream]),
          )),
        seen: (found) => {
          unseen.delete(targetKey(targetOf(found)));
          this.#observe(targetOf(found), found, true);
        },
        deleted: (found) => this.#observe(targetOf(found), found, false),
        listed: () => {
          for (const [key, downstream] of unseen) if (this.#index.get(key) === downstream) this.#lose(key, 'unlisted');
          isListed = true;
          settle(undefined);
        },
        failed: (error) => isListed || settle(error),
      },
    );
  }

  #observe(target: TargetAddress, { metadata = {} }: Resource, exists: boolean): void {
    const key = targetKey(target);
    const known = this.#index.get(key);
    const version = BigInt(metadata.resourceVersion ?? 0);
    // The watch trails this server's own writes, which are already known.
    if (known && (version < known.version || (exists && version === known.version))) return;
    const change = changeKey(target, metadata.resourceVersion);
    const origin = exists ? verifyOrigin(this.#key, target, metadata) : undefined;
    if (!origin) return this.#lose(key, change);
    this.#index.put(target, origin, metadata, known?.settled);
    if (origin.source !== undefined) this.followSources(target);
    this.#events.drifted(origin, change);
  }

  #lose(key: string, change: string): void {
    const downstream = this.#index.markLost(key);
    if (downstream) this.#events.drifted(downstream.origin, change);
  }
}
