// Remembers which versions of namespaced policies may use the server's rights. A policy that was stored while no
// webhook checked its author has no approval, and is held (rules/hold.ts).
//
// An approval is a line `UID GENERATION` in a ConfigMap in the server's namespace, where no tenant can write.
// The webhook writes one when it has checked an author, and adds who that was. An administrator may write others.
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

/** The API server gives up on a write after a minute, so one that is not stored by this age never will be. */
const TIDY_MILLISECONDS = 120_000;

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
    const approvals = inForce(value, [...(this.#byVersion.get(versionOf(value)) ?? [])]);
    return withApproval(value, approvals.length > 0, approvals.some(coversPullSecrets));
  }

  /** The authors who were checked for this version of a policy. */
  authorsOf({ document: { value } }: Policy): Author[] {
    const given = [...(this.#byVersion.get(versionOf(value)) ?? [])].filter((approval) => isFor(value, approval));
    return given.flatMap(({ author }) => author ?? []);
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
    const body = { metadata: { name: `${prefixOf(this.#home)}-${digest(data)}` }, data };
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
      if (live && isFor(live, approval)) await this.rewrite(entry, { ...approval, checked: [] });
      else await this.#cluster.api.delete({ ...CONFIG_MAPS, namespace: this.#home.namespace, name: entry.name });
    }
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
  const origin = { policy: parsed<ObjectReference>(data.for), author: parsed<Author>(data.author) };
  return String(data.policies ?? '')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([uid, generation, ...checked]) =>
      generation ? [{ version: `${uid} ${generation}`, checked, ...origin }] : [],
    );
}

function dataOf({ version, checked, policy, author }: Approval): Record<string, string> {
  const policies = [version, ...checked].join(' ');
  return { policies, for: JSON.stringify(policy), ...(author && { author: JSON.stringify(author) }) };
}

/** Those of the approvals that let this version of a policy use rights. */
export function inForce(value: Resource, approvals: readonly Approval[]): Approval[] {
  return approvals.filter((approval) => !approval.author?.lost && isFor(value, approval));
}

/** An administrator's approval always does. */
export function coversPullSecrets({ policy, author }: Approval): boolean {
  return !policy || author?.getsSecrets === true;
}

function isFor(value: Resource, { version, checked }: Approval): boolean {
  if (version !== versionOf(value)) return false;
  // Each version of a CRD may give the spec other defaults. Only then is the policy compiled, which may take long.
  return (
    checked.length === 0 ||
    checked.includes(digestOf(value, value.spec)) ||
    checked.includes(digestOf(value, rightsIn(value)))
  );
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
