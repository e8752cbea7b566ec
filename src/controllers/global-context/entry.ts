import { hasStatus } from '../../cluster/api-error.ts';
import { keyOf, withoutManagedFields } from '../../cluster/cache.ts';
import type { Session } from '../../cluster/session.ts';
import { backoff, childController, pause } from '../../cluster/timing.ts';
import { follow } from '../../cluster/watch.ts';
import { compile } from '../../engine/compile.ts';
import type { Resource } from '../../kube/resource.ts';
import { isError } from '../../policy/document.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import { refreshMilliseconds, type EntrySpec } from '../../rules/global-context-entry.ts';
import { fetchEntryData } from '../../runtime/entry-call.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import { EvaluationError, messageOf } from '../../values/errors.ts';
import type { Json } from '../../values/json.ts';
import { Observable } from '../framework/observable.ts';
import { CachedProjection, type ProjectElsewhere } from './projection.ts';

const MAX_WATCHED_RESOURCES = 50_000;
const MIN_REFRESH_MILLISECONDS = 1000;
const MAX_REFRESH_MILLISECONDS = 86_400_000;
const MAX_RETRY_MILLISECONDS = 30_000;

type Call = NonNullable<EntrySpec['apiCall']>;

/**
 * `load` is called when the data is first read, so a burst of changes costs one copy. A `fault` is for the entry's
 * status. Its `summary` is for denials, whose readers need not learn what this server may do.
 */
export type EntryState = { load: () => Json } | { fault: string; summary?: string } | undefined;

/** The data of one GlobalContextEntry, kept current until `stop`. */
export class CachedEntry {
  readonly resource: Resource;
  readonly state = new Observable<EntryState>(undefined);
  readonly #life: AbortController;
  readonly #projections = new Map<string, CachedProjection>();
  #data: Json | undefined;

  constructor(session: Session, ports: Ports, resource: Resource, elsewhere: ProjectElsewhere) {
    this.resource = resource;
    this.#life = childController(session.signal);
    this.state.onChange(() => {
      this.#data = undefined;
      for (const projection of this.#projections.values()) projection.forget();
    });
    const fault = compile([{ value: resource }]).diagnostics.find(isError);
    if (fault) this.state.set({ fault: summarizeDiagnostic(fault) });
    else this.#start(session, ports, resource.spec as EntrySpec, elsewhere);
  }

  read(name: string): Awaitable<Json> {
    if (!this.state.value) return this.state.until(Boolean).then(() => this.read(name));
    const data = this.#load();
    if (!name) return data;
    const projection = this.#projections.get(name);
    if (!projection) throw new EvaluationError(`projection "${name}" not found`);
    return projection.read();
  }

  stop(): void {
    this.#life.abort();
    if (!this.state.value) this.state.set({ fault: 'the entry was changed or deleted before it had loaded' });
  }

  #start(session: Session, ports: Ports, spec: EntrySpec, elsewhere: ProjectElsewhere): void {
    const { kubernetesResource, apiCall, projections = [] } = spec;
    for (const { name = '' } of projections) {
      this.#projections.set(name, new CachedProjection(spec, name, () => this.#load(), elsewhere));
    }
    if (apiCall) void this.#poll(apiCall, ports);
    else if (kubernetesResource) this.#watch(session, kubernetesResource);
  }

  #load(): Json {
    const state = this.state.value ?? { fault: 'the entry has not loaded' };
    if ('fault' in state) throw new EvaluationError(state.summary ?? state.fault);
    return (this.#data ??= state.load());
  }

  #watch({ api, log }: Session, { group = '', ...rest }: NonNullable<EntrySpec['kubernetesResource']>): void {
    let items = new Map<string, Resource>();
    let listing: Map<string, Resource> | undefined;
    const publish = (): void => {
      if (!listing) this.state.set({ load: () => [...items.values()] });
    };
    void follow(
      { api, log, signal: this.#life.signal },
      { group, ...rest },
      {
        listing: () => (listing = new Map()),
        seen: (resource) => {
          if ((listing ?? items).set(keyOf(resource), withoutManagedFields(resource)).size <= MAX_WATCHED_RESOURCES) {
            return publish();
          }
          this.#life.abort();
          (listing ??= items).clear();
          this.state.set({ fault: `an entry may hold at most ${MAX_WATCHED_RESOURCES} resources` });
        },
        listed: () => {
          if (this.#life.signal.aborted) return;
          [items, listing] = [listing ?? items, undefined];
          publish();
        },
        deleted: (resource) => items.delete(keyOf(resource)) && publish(),
        failed: (error) => this.state.value ?? this.state.set({ fault: messageOf(error) }),
      },
    );
  }

  async #poll(call: Call, ports: Ports): Promise<void> {
    const { signal } = this.#life;
    const interval = Math.min(Math.max(refreshMilliseconds(call), MIN_REFRESH_MILLISECONDS), MAX_REFRESH_MILLISECONDS);
    for (let failures = 0; !signal.aborted;) {
      try {
        const data = await fetchEntryData(call, ports);
        failures = 0;
        this.state.set({ load: () => data });
      } catch (error) {
        if (++failures >= (call.retryLimit ?? 3))
          this.state.set({ fault: messageOf(error), summary: summaryOf(call, error) });
      }
      await pause(failures > 0 ? backoff(failures, 50, Math.min(interval, MAX_RETRY_MILLISECONDS)) : interval, signal);
    }
  }
}

/** Words a failed call as Kyverno does. */
function summaryOf({ method = 'GET', urlPath }: Call, error: unknown): string | undefined {
  const cause = hasStatus(error, 401, 403) ? 'permission denied: unknown' : messageOf(error);
  return urlPath && `failed to ${method} resource with raw url: ${urlPath}: ${cause}`;
}
