// What the generate controller must remember across restarts. The leader keeps it in the Secret `NAME-generate`.
import { createHash, randomBytes } from 'node:crypto';
import { tolerate } from '../../cluster/api-error.ts';
import { SECRETS } from '../../cluster/core-types.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { GroupVersionResource, Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { groupBy } from '../../values/group-by.ts';
import { objectAt } from '../../values/json.ts';
import { type ObjectReference, referenceTo } from '../events/event.ts';
import { ruleKey, type WorkRule } from '../framework/rules.ts';
import type { Claim } from './origin.ts';

// The API server's clock stamps a trigger, and this server's stamps a rule.
const MAX_CLOCK_SKEW_MS = 5000;
// A Secret holds 1 MiB.
const MAX_STATE_BYTES = 1_000_000;
const SHORT_UID_LENGTH = 8;

type Place = typeof SECRETS & { namespace: string; name: string };

/** The request with which a rule is run again for a stored trigger. */
export type Replay = Pick<Claim, 'operation' | 'user'>;

/** What must outlive both the server and the policy, for one synchronized rule. */
export interface RuleState {
  readonly policy: ObjectReference;
  /** The rule's name. It may be empty for a policy that has only one. */
  readonly rule: string;
  /** A trigger that was created after this time has been through the rule. */
  readonly since: number;
  /** Whether resources from before `since` have been looked for. */
  readonly adopted: boolean;
  readonly types: readonly GroupVersionResource[];
  /** Which resources are deleted with the rule. */
  readonly removes: 'nothing' | 'data' | 'all';
}

/** For each rule, this holds each replay as JSON, with the short UIDs of its triggers joined into one text. */
type StoredTriggers = [rule: string, [replay: string, uids: string][]][];

export class GenerateState {
  /** It signs origins. */
  readonly key: Buffer;
  readonly #session: Session;
  readonly #place: Place;
  readonly #rules: Map<string, RuleState>;
  /** By rule and short UID, the replay as JSON for each trigger whose age does not show that the rule ran for it. */
  readonly #triggers = new Map<string, Map<string, string>>();
  #isSaved = true;
  #saving: Promise<void> = Promise.resolve();

  static async load(session: Session, namespace: string, name: string): Promise<GenerateState> {
    const place = { ...SECRETS, namespace, name };
    return new GenerateState(session, place, await session.api.get(place));
  }

  private constructor(session: Session, place: Place, secret: Resource | undefined) {
    const { key, rules, triggers } = objectAt(secret, 'data') as Record<string, string | undefined>;
    const parse = (text: string | undefined): unknown =>
      key && text ? JSON.parse(Buffer.from(text, 'base64').toString()) : [];
    this.#session = session;
    this.#place = place;
    this.key = key ? Buffer.from(key, 'base64') : randomBytes(32);
    this.#rules = new Map(parse(rules) as [string, RuleState][]);
    for (const [rule, replays] of parse(triggers) as StoredTriggers) {
      for (const [replay, uids] of replays) {
        for (let at = 0; at < uids.length; at += SHORT_UID_LENGTH) {
          this.#triggersOf(rule).set(uids.slice(at, at + SHORT_UID_LENGTH), replay);
        }
      }
    }
  }

  get rules(): ReadonlyMap<string, RuleState> {
    return this.#rules;
  }

  /** Brings a rule's state up to date in memory. `type` is one more type that the rule writes. */
  update(owner: WorkRule<'generate'>, change: { adopted?: true; type?: GroupVersionResource } = {}): RuleState {
    const policy = referenceTo(owner.policy.document.value);
    const old = this.#rules.get(ruleKey(owner));
    // Triggers that came between a policy and another of the same name were never generated for.
    const { since = Date.now(), adopted = false } = old && old.policy.uid === policy.uid ? old : {};
    const types = new Map(
      [...(old?.types ?? []), ...(change.type ? [change.type] : [])].map((type) => [typeKey(type), type]),
    );
    const state = {
      policy,
      rule: owner.rule.name,
      since,
      adopted: change.adopted ?? adopted,
      types: [...types.values()],
      removes: owner.work.deletesWithRule,
    };
    if (JSON.stringify(state) !== JSON.stringify(old)) this.#isSaved = false;
    this.#rules.set(ruleKey(owner), state);
    return state;
  }

  remove(rule: string): void {
    this.#triggers.delete(rule);
    if (this.#rules.delete(rule)) this.#isSaved = false;
  }

  /**
   * How to run a rule again for a trigger that it has been through. It gives undefined for a trigger that it was never
   * given.
   */
  replayFor(owner: WorkRule<'generate'>, trigger: Resource): Replay | undefined {
    const known = this.#triggers.get(ruleKey(owner))?.get(shortUid(trigger));
    if (known) return JSON.parse(known) as Replay;
    return owner.work.generateExisting || this.#wasAdmittedSince(owner, trigger) ? {} : undefined;
  }

  /** Notes that a rule has run for a trigger, so that its resources come back if they are deleted during an outage. */
  remember(owner: WorkRule<'generate'>, trigger: Resource, { operation, user }: Replay): void {
    const isImplied =
      !user && (owner.work.generateExisting || (operation === 'CREATE' && this.#wasAdmittedSince(owner, trigger)));
    if (!operation || isImplied) return;
    const [triggers, replay] = [this.#triggersOf(ruleKey(owner)), JSON.stringify({ operation, user })];
    if (triggers.get(shortUid(trigger)) !== replay) this.#isSaved = false;
    triggers.set(shortUid(trigger), replay);
  }

  /** Starts a walk over all of a rule's triggers. `finish` forgets the remembered ones that were not seen. */
  startPruning(rule: string): { see(trigger: Resource): void; finish(): void } {
    const unseen = new Set(this.#triggers.get(rule)?.keys());
    return {
      see: (trigger) => void unseen.delete(shortUid(trigger)),
      finish: () => {
        for (const uid of unseen) if (this.#triggers.get(rule)?.delete(uid)) this.#isSaved = false;
      },
    };
  }

  /** Resolves once every change so far is stored. */
  save(): Promise<void> {
    const write = (): Promise<void> => this.#write();
    return (this.#saving = this.#saving.then(write, write));
  }

  #wasAdmittedSince(owner: WorkRule<'generate'>, { metadata = {} }: Resource): boolean {
    const { policy, rule, work, reads } = owner;
    const wasSkipped = work.skipBackgroundRequests && metadata.labels?.[GenerateLabel.policyName] !== undefined;
    const runsOnCreate = policy.admission && rule.targets.some(({ operations }) => operations.includes('CREATE'));
    const since = this.#rules.get(ruleKey(owner))?.since ?? Infinity;
    // A stored trigger does not say who created it.
    if (reads.requester || wasSkipped || !runsOnCreate) return false;
    return Date.parse(metadata.creationTimestamp ?? '') > since + MAX_CLOCK_SKEW_MS;
  }

  #triggersOf(rule: string): Map<string, string> {
    if (!this.#triggers.has(rule)) this.#triggers.set(rule, new Map());
    return this.#triggers.get(rule)!;
  }

  async #write(): Promise<void> {
    if (this.#isSaved) return;
    const { api, signal } = this.#session;
    signal.throwIfAborted();
    this.#isSaved = true;
    const rules = Buffer.from(JSON.stringify([...this.#rules]));
    const triggers = Buffer.from(JSON.stringify(this.#storedTriggers(MAX_STATE_BYTES - rules.length)));
    const data = {
      key: this.key.toString('base64'),
      rules: rules.toString('base64'),
      triggers: triggers.toString('base64'),
    };
    const secret = { metadata: { name: this.#place.name }, data };
    try {
      const replaced = await tolerate(api.replace(this.#place, secret), 404);
      if (!replaced) await api.create({ ...this.#place, name: undefined }, secret);
    } catch (error) {
      this.#isSaved = false;
      throw error;
    }
  }

  /** The rules that come first in the room are those of cluster policies, so that a tenant cannot crowd them out. */
  #storedTriggers(room: number): StoredTriggers {
    const isNamespaced = (rule: string): number => Number(Boolean(this.#rules.get(rule)?.policy.namespace));
    const stored: StoredTriggers = [];
    for (const [rule, triggers] of [...this.#triggers].sort(([a], [b]) => isNamespaced(a) - isNamespaced(b))) {
      const byReplay = groupBy(triggers.keys(), (uid) => triggers.get(uid)!);
      const entry: StoredTriggers[number] = [rule, Array.from(byReplay, ([replay, uids]) => [replay, uids.join('')])];
      const size = Buffer.byteLength(JSON.stringify(entry)) + 1;
      if (size > room) {
        this.#session.log.warn({ rule }, 'there is no room to store which triggers a synchronized rule has run for');
      } else {
        room -= size;
        stored.push(entry);
      }
    }
    return stored;
  }
}

function shortUid({ metadata }: Resource): string {
  return createHash('sha256')
    .update(metadata?.uid ?? '')
    .digest('base64url')
    .slice(0, SHORT_UID_LENGTH);
}
