// Remembers which versions of namespaced policies may use the server's rights. A policy that was stored while no
// webhook checked its author has no approval, and is held (rules/hold.ts).
//
// An approval is a line `UID GENERATION` in a ConfigMap in the server's namespace, where no tenant can write.
// The webhook writes one when it has checked an author, and adds who that was. An administrator may write others.
import { randomUUID } from 'node:crypto';
import { tolerate } from '../../cluster/api-error.ts';
import { Cache } from '../../cluster/cache.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { CONFIG_MAPS } from '../../cluster/core-types.ts';
import { pause } from '../../cluster/timing.ts';
import { compile } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { Resource } from '../../kube/resource.ts';
import { withApproval } from '../../rules/hold.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { Right } from '../../runtime/work.ts';
import { messageOf } from '../../values/errors.ts';
import { objectAt } from '../../values/json.ts';
import { type ObjectReference, referenceTo } from '../events/event.ts';
import { digest } from '../framework/digest.ts';
import { Observable } from '../framework/observable.ts';
import type { Author } from './check.ts';
import { rightsOf } from './rights.ts';

/** The API server gives up on a write after this long. */
const WRITE_MILLISECONDS = 60_000;
/** A write that is not stored by this age never will be. */
const TIDY_MILLISECONDS = 2 * WRITE_MILLISECONDS;

/** A new value of this annotation makes its writer the author of a policy whose spec stays the same. */
export const TAKE_OVER = 'thyra.io/take-over';

/** Where a server keeps its approvals. */
export interface Home {
  readonly name: string;
  readonly namespace: string;
}

export interface Approval {
  /** This is `UID GENERATION`. */
  readonly version: string;
  /**
   * Digests of the spec and of the rights that were checked. The write may yet fail and leave its generation to another,
   * so the webhook's approval holds only for one of these until the leader has seen it stored. Then there are none.
   */
  readonly checked: readonly string[];
  /** These are set where the webhook wrote it. */
  readonly policy: ObjectReference | undefined;
  readonly author: Author | undefined;
  readonly createdAt: number;
}

/** What the approvals allow one version of a policy. */
export interface Standing {
  readonly isApproved: boolean;
  readonly coversPullSecrets: boolean;
  /** An author whose loss of a right holds the policy. */
  readonly lapsed?: Author | undefined;
}

/** One ConfigMap. The webhook's hold one approval each. */
export interface Entry {
  readonly name: string;
  readonly resourceVersion: string;
  readonly approvals: readonly Approval[];
  readonly seenAt: number;
}

export class Approvals {
  /** Gives the UIDs of the policies that have gained or lost an approval. */
  readonly changed = new Observable<ReadonlySet<string>>(new Set());
  readonly #cluster: Cluster;
  readonly #home: Home;
  readonly #entries: Cache<Entry>;
  readonly #byVersion = new Map<string, Set<Approval>>();

  constructor(cluster: Cluster, home: Home) {
    this.#cluster = cluster;
    this.#home = home;
    this.#entries = new Cache<Entry>(
      cluster,
      { ...CONFIG_MAPS, namespace: home.namespace },
      { project: (map) => entryOf(map, home), onChange: (_, entry, previous) => this.#index(entry, previous) },
    );
  }

  get ready(): Promise<void> {
    return this.#entries.ready;
  }

  /** The resource version of the latest change that this replica has seen. */
  get position(): number {
    return this.#entries.position.newest;
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  /** Gives a stored document as the server is to compile it. */
  mark(value: Resource): Resource {
    if (!value.metadata?.namespace || value.kind === 'PolicyException') return value;
    const { isApproved, coversPullSecrets } = this.#standingOf(value);
    return withApproval(value, isApproved, coversPullSecrets);
  }

  lapsedAuthorOf({ document }: Policy): Author | undefined {
    return this.#standingOf(document.value).lapsed;
  }

  commandFor({ document }: Policy): string {
    return approvalCommand(document.value, this.#home);
  }

  /** Approves a policy that is about to be stored. It gives the approval's resource version, if it wrote one. */
  async record({ document: { value }, rules }: Policy, author: Author): Promise<number | undefined> {
    const policy = referenceTo(value);
    // A review may be forged, so it cannot approve a version that is stored already, nor spell that UID in another way.
    if (typeof policy.uid !== 'string' || /\s/.test(policy.uid)) return undefined;
    const live = await this.#cluster.read(policy);
    const isStored = live && live.metadata?.uid === policy.uid && generationOf(live) >= generationOf(value);
    if (isStored && takeOverOf(live) === takeOverOf(value)) return undefined;
    const checked = [digestOf(value, value.spec), digestOf(value, rules.flatMap(rightsOf))];
    const data = dataOf({ version: versionOf(value), checked, policy, author });
    // Each review leaves its own approval, since the time of the latest tells who the author is.
    const body = { metadata: { name: `${prefixOf(this.#home)}-${randomUUID()}` }, data };
    const { namespace } = this.#home;
    const stored = await tolerate(this.#cluster.api.create({ ...CONFIG_MAPS, namespace }, body), 409);
    return stored && Number(stored.metadata?.resourceVersion);
  }

  /** Replaces an approval of the webhook's, unless it has changed since it was read. */
  async rewrite({ name, resourceVersion }: Entry, approval: Approval): Promise<void> {
    const address = { ...CONFIG_MAPS, namespace: this.#home.namespace, name };
    const body = { metadata: { name, resourceVersion }, data: dataOf(approval) };
    await tolerate(this.#cluster.api.replace(address, body), 404, 409);
  }

  /** The leader makes the webhook's approvals final once their versions are stored, and deletes the others. */
  async lead(set: Observable<PolicySet>, signal: AbortSignal): Promise<void> {
    for (await pause(TIDY_MILLISECONDS, signal); !signal.aborted; await pause(TIDY_MILLISECONDS, signal)) {
      await this.tidy(set.value, performance.now() - TIDY_MILLISECONDS).catch((error: unknown) =>
        this.#cluster.log.warn({ error: messageOf(error) }, 'could not tidy the approvals of policies'),
      );
    }
  }

  /** It leaves alone the approvals that it first saw after `before`. */
  async tidy({ policies }: PolicySet, before: number): Promise<void> {
    const loaded = new Set(policies.map(({ document }) => versionOf(document.value)));
    for (const entry of this.#entries.values()) {
      const [approval] = entry.approvals;
      if (!approval?.policy || entry.seenAt > before || (approval.checked.length === 0 && loaded.has(approval.version)))
        continue;
      const live = await this.#cluster.read(approval.policy);
      if (live && isFor(live)(approval)) await this.rewrite(entry, { ...approval, checked: [] });
      else await this.#cluster.api.delete({ ...CONFIG_MAPS, namespace: this.#home.namespace, name: entry.name });
    }
  }

  #standingOf(value: Resource): Standing {
    return standingOf(value, [...(this.#byVersion.get(versionOf(value)) ?? [])]);
  }

  #index(entry: Entry | undefined, previous: Entry | undefined): void {
    const [added, removed] = [entry?.approvals ?? [], previous?.approvals ?? []];
    for (const approval of added) {
      this.#byVersion.set(approval.version, (this.#byVersion.get(approval.version) ?? new Set()).add(approval));
    }
    for (const approval of removed) {
      const alike = this.#byVersion.get(approval.version);
      if (alike?.delete(approval) && alike.size === 0) this.#byVersion.delete(approval.version);
    }
    this.changed.set(new Set([...added, ...removed].map(({ version }) => version.split(' ')[0] ?? '')));
  }
}

/** The approvals in a ConfigMap of the server's namespace. */
export function approvalsIn(map: Resource, home: Home): Approval[] {
  if (!map.metadata?.name?.startsWith(prefixOf(home))) return [];
  const data = objectAt(map, 'data');
  const createdAt = Date.parse(String(map.metadata.creationTimestamp)) || 0;
  const origin = { policy: parsed<ObjectReference>(data.for), author: parsed<Author>(data.author), createdAt };
  return String(data.policies ?? '')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([uid, generation, ...checked]) =>
      generation ? [{ version: `${uid} ${generation}`, checked, ...origin }] : [],
    );
}

function dataOf({ version, checked, policy, author }: Omit<Approval, 'createdAt'>): Record<string, string> {
  const policies = [version, ...checked].join(' ');
  return { policies, for: JSON.stringify(policy), ...(author && { author: JSON.stringify(author) }) };
}

/**
 * The cluster does not show which review led to a write, and one may be forged. Any review within a write's time of the
 * latest may be the real one, so the policy may do only what all of their authors may.
 */
export function standingOf(value: Resource, approvals: readonly Approval[]): Standing {
  const given = approvals.filter(isFor(value));
  const isByAdministrator = given.some(({ policy }) => !policy);
  if (isByAdministrator || given.length === 0)
    return { isApproved: isByAdministrator, coversPullSecrets: isByAdministrator };
  const latest = given.reduce((time, { createdAt }) => Math.max(time, createdAt), 0);
  const authors = given.filter(({ createdAt }) => createdAt >= latest - WRITE_MILLISECONDS).map(({ author }) => author);
  const lapsed = authors.find((author) => author?.lost);
  return { isApproved: !lapsed, coversPullSecrets: !lapsed && authors.every((author) => author?.getsSecrets), lapsed };
}

function isFor(value: Resource): (approval: Approval) => boolean {
  const wanted = versionOf(value);
  let spec: string | undefined;
  let rights: string | undefined;
  const ofSpec = (): string => (spec ??= digestOf(value, value.spec));
  // Each version of a CRD may give the spec other defaults. Only then is the policy compiled, which may take long.
  const ofRights = (): string => (rights ??= digestOf(value, rightsIn(value)));
  return ({ version, checked }) =>
    version === wanted && (checked.length === 0 || checked.includes(ofSpec()) || checked.includes(ofRights()));
}

/** The command with which an administrator approves this version of a policy. */
export function approvalCommand(value: Resource, home: Home): string {
  const version = versionOf(value);
  const name = `${prefixOf(home)}-${version.replace(' ', '-')}`;
  return `kubectl -n ${home.namespace} create configmap ${name} --from-literal='policies=${version}'`;
}

function entryOf(map: Resource, home: Home): Entry | undefined {
  const approvals = approvalsIn(map, home);
  if (approvals.length === 0) return undefined;
  const { name = '', resourceVersion = '' } = map.metadata ?? {};
  return { name, resourceVersion, approvals, seenAt: performance.now() };
}

function parsed<T>(text: unknown): T | undefined {
  try {
    return JSON.parse(String(text)) as T;
  } catch {
    return undefined;
  }
}

function prefixOf({ name }: Home): string {
  return `${name}-approved`;
}

function versionOf(value: Resource): string {
  return `${value.metadata?.uid} ${generationOf(value)}`;
}

/** The API server raises the generation when a deletion starts, though the spec stays the same. */
function generationOf({ metadata }: Resource): number {
  return (metadata?.generation ?? 0) - Number(metadata?.deletionTimestamp !== undefined);
}

function rightsIn(value: Resource): Right[] {
  const { status: _, ...written } = withApproval(value, true);
  return compile([{ value: written }]).policies.flatMap(({ rules }) => rules.flatMap(rightsOf));
}

function takeOverOf({ metadata }: Resource): string | undefined {
  return metadata?.annotations?.[TAKE_OVER] || undefined;
}

function digestOf(value: Resource, checked: unknown): string {
  const { kind, metadata } = value;
  const takeOver = takeOverOf(value);
  return digest([kind, metadata?.namespace, metadata?.name, checked, ...(takeOver ? [takeOver] : [])]);
}
