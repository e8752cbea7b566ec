// Replicas tell each other, in their Leases, how far they have followed the policies. This has two uses. The leader
// calls a policy Ready only once every ready replica has loaded it. And a replica that has lost the API server can ask
// the others whether they have too: if not, it turns unready, and if so, it goes on serving what it last knew.
import { Gauge, type Registry } from 'prom-client';
import { type LeaseOptions, LEASES, type LeaseSpec } from '../../cluster/lease.ts';
import { Membership, RENEWALS_PER_LEASE } from '../../cluster/membership.ts';
import type { Session } from '../../cluster/session.ts';
import { pause } from '../../cluster/timing.ts';
import type { Approvals } from '../authors/approvals.ts';
import { Observable } from '../framework/observable.ts';
import type { PolicyStore, StoredPolicy } from '../policies/store.ts';

/**
 * These are in renewals of the Lease, of which each replica's last contact may be one old. A replica steps out after
 * two, which is before the others take its Lease for dead after three.
 */
const STALE_RENEWALS = 2;
const LEAD_RENEWALS = 1.5;
const CHECKS_PER_RENEWAL = 5;
/** Approvals count as one more kind in what a replica has loaded. */
const APPROVALS = 'approvals';

/** What a replica writes in its Lease. */
interface State {
  readonly ready: boolean;
  /** Where the others can reach it. */
  readonly url: string;
  /** For each kind, the resource version of the latest change that it has compiled. */
  readonly loaded: Readonly<Record<string, number>>;
}

export interface Peers {
  /** The URL of this replica, and one that leads to any that is ready. */
  readonly own: string;
  readonly service: string;
  /** The milliseconds since a ready replica's last contact. It gives undefined if it is unready or does not answer. */
  askContactAge(url: string): Promise<number | undefined>;
}

export class Replicas {
  /** Fires when what the other replicas have loaded may have changed. */
  readonly changed = new Observable(undefined);
  readonly #session: Session;
  readonly #store: PolicyStore;
  readonly #approvals: Approvals;
  readonly #options: LeaseOptions & { leaseSeconds: number };
  readonly #renewalMilliseconds: number;
  readonly #lastRenewal = new Observable<number | undefined>(undefined);
  #membership: Membership | undefined;
  #others: readonly State[] = [];
  /** What the others had loaded at two past times. A working watch has long caught up with the earlier. */
  #snapshots = { earlier: [] as readonly State[], latest: [] as readonly State[], at: 0 };
  #lastContact = performance.now();
  #hasSteppedOut = false;
  #hasJoined = false;

  constructor(
    session: Session,
    store: PolicyStore,
    approvals: Approvals,
    registry: Registry,
    options: LeaseOptions & { leaseSeconds: number },
  ) {
    this.#session = session;
    this.#store = store;
    this.#approvals = approvals;
    this.#options = options;
    this.#renewalMilliseconds = (options.leaseSeconds * 1000) / RENEWALS_PER_LEASE;
    const gauge: Gauge = new Gauge({
      name: 'thyra_api_contact_age_seconds',
      help: 'The time since this replica last knew its policies to be those of the API server.',
      registers: [registry],
      collect: () => gauge.set(this.contactAge / 1000),
    });
  }

  /** The milliseconds since this replica last reached the API server with all its policy watches working. */
  get contactAge(): number {
    return performance.now() - this.#lastContact;
  }

  get hasSteppedOut(): boolean {
    return this.#hasSteppedOut;
  }

  /** Resolves when the leader can know of this replica, which may then turn ready. */
  async join(peers: Peers): Promise<void> {
    const options = { ...this.#options, name: `${this.#options.name}-replica` };
    const membership: Membership = new Membership(this.#session, options, () => {}, {
      own: () => JSON.stringify(this.#state(peers.own)),
      renewed: () => this.#noteContact(),
      changed: () => {
        const count = this.#others.length;
        this.#others = membership.othersNotes().flatMap(parseState);
        if (this.#others.length > count) membership.renewSoon();
        this.changed.set(undefined);
      },
    });
    this.#membership = membership;
    // A lone replica has nobody to tell, and one that joins later is told at once.
    for (const loaded of [this.#store.set, this.#approvals.changed]) {
      loaded.onChange(() => this.#others.length > 0 && membership.renewSoon(), this.#session.signal);
    }
    await Promise.all([membership.ready, this.#lastRenewal.until(Boolean)]);
    this.#hasJoined = true;
    this.changed.set(undefined);
    void this.#watchContact(peers);
  }

  /** Resolves once the session has ended and the Lease is removed. */
  async leave(): Promise<void> {
    await this.#membership?.left;
  }

  /** Whether every other ready replica has compiled this version of a policy. */
  haveLoaded({ since }: Pick<StoredPolicy, 'since'>): boolean {
    return (
      this.#hasJoined && this.#others.every(({ ready, loaded }) => !ready || (loaded[since.kind] ?? 0) >= since.version)
    );
  }

  /** Resolves once they have compiled everything that this replica has now. */
  untilCaughtUp(): Promise<void> {
    const wanted = Array.from(this.#store.positions, ([kind, { newest }]) => ({ since: { kind, version: newest } }));
    return this.changed.until(() => wanted.every((each) => this.haveLoaded(each)));
  }

  /** Resolves once this replica and every other ready one have seen the approval with this resource version. */
  async untilApproved(version: number): Promise<void> {
    await this.#approvals.changed.until(() => this.#approvals.position >= version);
    await this.changed.until(() => this.haveLoaded({ since: { kind: APPROVALS, version } }));
  }

  /** Whether each other process that shares the scan also has a replica's Lease, or has died. */
  async areAllAnnounced(): Promise<boolean> {
    const { namespace, name, identity } = this.#options;
    const leases = await this.#session.api.list({ ...LEASES, namespace });
    const membersOf = (group: string): LeaseSpec[] =>
      leases.flatMap(({ metadata, spec }) =>
        metadata?.name?.startsWith(`${name}-${group}-`) ? [spec as LeaseSpec] : [],
      );
    const announced = new Set([identity, ...membersOf('replica').map(({ holderIdentity }) => holderIdentity)]);
    return membersOf('scan').every(
      ({ holderIdentity, renewTime = '', leaseDurationSeconds = 0 }) =>
        announced.has(holderIdentity) || Date.parse(renewTime) + 1000 * leaseDurationSeconds < Date.now(),
    );
  }

  #state(url: string): State {
    const loaded = Object.fromEntries(Array.from(this.#store.positions, ([kind, { newest }]) => [kind, newest]));
    return { ready: !this.#hasSteppedOut, url, loaded: { ...loaded, [APPROVALS]: this.#approvals.position } };
  }

  #noteContact(): void {
    const now = performance.now();
    const gap = now - (this.#lastRenewal.value ?? now);
    this.#lastRenewal.set(now);
    const { positions } = this.#store;
    const isAhead = ({ loaded }: State): boolean =>
      [...positions].some(([kind, { reached }]) => (loaded[kind] ?? 0) > reached);
    // A watch whose connection has died reports no failure. It shows only in what the others have seen.
    const { earlier, latest, at } = this.#snapshots;
    const isBehind = earlier.some(isAhead);
    const isDue = now - at >= this.#renewalMilliseconds / 2;
    if (isDue) this.#snapshots = { earlier: latest, latest: this.#others, at: now };
    const wasCutOff = gap > STALE_RENEWALS * this.#renewalMilliseconds;
    if (wasCutOff || (isBehind && isDue)) this.#session.api.restartWatches();
    else if (!isBehind && !this.#store.isFailing) this.#lastContact = now;
  }

  async #watchContact(peers: Peers): Promise<void> {
    const { log, signal } = this.#session;
    let wasStale = false;
    while (!signal.aborted) {
      const isStale = this.contactAge > STALE_RENEWALS * this.#renewalMilliseconds;
      if (isStale && !wasStale) log.warn({ seconds: Math.round(this.contactAge / 1000) }, 'lost the API server');
      if (wasStale && !isStale) log.info({}, 'reached the API server again');
      wasStale = isStale;
      const stepsOut = isStale && (await this.#isAnotherMoreCurrent(peers));
      if (stepsOut !== this.#hasSteppedOut) {
        this.#hasSteppedOut = stepsOut;
        log.warn({}, stepsOut ? 'turned unready, since another replica is current' : 'turned ready again');
        this.#membership?.renewSoon();
      }
      await pause(this.#renewalMilliseconds / CHECKS_PER_RENEWAL, signal);
    }
  }

  /** In an outage of the API server all replicas age together, so none has such a lead and all stay ready. */
  async #isAnotherMoreCurrent(peers: Peers): Promise<boolean> {
    // The Service also leads to replicas that started after this one was cut off.
    const urls = new Set([peers.service, ...this.#others.map(({ url }) => url)]);
    const leads = Array.from(urls, async (url) => {
      const ownAge = this.contactAge;
      const age = (await peers.askContactAge(url)) ?? Infinity;
      if (ownAge - age <= LEAD_RENEWALS * this.#renewalMilliseconds) throw new Error('not ahead');
    });
    return Promise.any(leads).then(
      () => true,
      () => false,
    );
  }
}

/** A Lease that somebody else has changed says nothing, and must not stop the leader. */
function parseState(note: string): State[] {
  try {
    const state = JSON.parse(note) as State;
    return typeof state.url === 'string' && typeof state.loaded === 'object' && state.loaded ? [state] : [];
  } catch {
    return [];
  }
}
