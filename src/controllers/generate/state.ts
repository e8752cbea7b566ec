// What the generate controller must remember across restarts. The leader stores it in pages (state-pages.ts).
import { createHash } from 'node:crypto';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { GroupVersionResource, Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { groupBy } from '../../values/group-by.ts';
import { type ObjectReference, referenceTo } from '../events/event.ts';
import { ruleKey, type WorkRule } from '../framework/rules.ts';
import type { Claim } from './origin.ts';
import { type PageTexts, readPages, StatePages, type StoredPages } from './state-pages.ts';

// The API server's clock stamps a trigger, and this server's stamps a rule.
const MAX_CLOCK_SKEW_MS = 5000;
const SHORT_UID_LENGTH = 8;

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

interface RuleEntry {
  readonly rule: string;
  state: RuleState;
}

/** A trigger whose age does not show that the rule ran for it. */
interface TriggerEntry {
  readonly rule: string;
  readonly uid: string;
  /** A `Replay`, as JSON. */
  replay: string;
}

type Entry = RuleEntry | TriggerEntry;

export class GenerateState {
  /** It signs origins. */
  readonly key: Buffer;
  readonly #pages: StatePages<Entry>;
  readonly #rules = new Map<string, RuleEntry>();
  /** By rule, and then by short UID. */
  readonly #triggers = new Map<string, Map<string, TriggerEntry>>();

  static async load(session: Session, namespace: string, name: string): Promise<GenerateState> {
    return new GenerateState(session, await readPages(session, namespace, name));
  }

  private constructor(session: Session, stored: StoredPages) {
    this.key = stored.key;
    this.#pages = new StatePages(session, stored, format);
    for (const [number, texts] of stored.pages) {
      const entries = parse(texts);
      this.#pages.restore(number, entries, texts);
      for (const entry of entries) {
        // A leader that died while it split a page has left some entries on both halves.
        const twin = 'state' in entry ? this.#rules.get(entry.rule) : this.#triggersOf(entry.rule).get(entry.uid);
        if (twin) this.#pages.delete(twin);
        if ('state' in entry) this.#rules.set(entry.rule, entry);
        else this.#triggersOf(entry.rule).set(entry.uid, entry);
      }
    }
  }

  get rules(): RuleEntry[] {
    return [...this.#rules.values()];
  }

  get(rule: string): RuleState | undefined {
    return this.#rules.get(rule)?.state;
  }

  /** Brings a rule's state up to date in memory. `type` is one more type that the rule writes. */
  update(owner: WorkRule<'generate'>, change: { adopted?: true; type?: GroupVersionResource } = {}): RuleState {
    const policy = referenceTo(owner.policy.document.value);
    const old = this.get(ruleKey(owner));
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
    if (JSON.stringify(state) === JSON.stringify(old)) return state;
    const entry = Object.assign(this.#rules.get(ruleKey(owner)) ?? { rule: ruleKey(owner) }, { state });
    this.#rules.set(entry.rule, entry);
    this.#pages.put(entry);
    return state;
  }

  remove(rule: string): void {
    const own = this.#rules.get(rule);
    for (const entry of this.#triggersOf(rule).values()) this.#pages.delete(entry);
    if (own) this.#pages.delete(own);
    this.#triggers.delete(rule);
    this.#rules.delete(rule);
  }

  /**
   * How to run a rule again for a trigger that it has been through. It gives undefined for a trigger that it was never
   * given.
   */
  replayFor(owner: WorkRule<'generate'>, trigger: Resource): Replay | undefined {
    const known = this.#triggers.get(ruleKey(owner))?.get(shortUid(trigger));
    if (known) return JSON.parse(known.replay) as Replay;
    return owner.work.generateExisting || this.#wasAdmittedSince(owner, trigger) ? {} : undefined;
  }

  /** Notes that a rule has run for a trigger, so that its resources come back if they are deleted during an outage. */
  remember(owner: WorkRule<'generate'>, trigger: Resource, { operation, user }: Replay): void {
    const isImplied =
      !user && (owner.work.generateExisting || (operation === 'CREATE' && this.#wasAdmittedSince(owner, trigger)));
    if (!operation || isImplied) return;
    const [rule, uid, replay] = [ruleKey(owner), shortUid(trigger), JSON.stringify({ operation, user })];
    const known = this.#triggersOf(rule).get(uid);
    if (known?.replay === replay) return;
    const entry = Object.assign(known ?? { rule, uid }, { replay });
    this.#triggersOf(rule).set(uid, entry);
    this.#pages.put(entry);
  }

  /** Starts a walk over all of a rule's triggers. `finish` forgets the remembered ones that were not seen. */
  startPruning(rule: string): { see(trigger: Resource): void; finish(): void } {
    const unseen = new Map(this.#triggers.get(rule));
    return {
      see: (trigger) => void unseen.delete(shortUid(trigger)),
      finish: () => {
        for (const [uid, entry] of unseen) if (this.#triggers.get(rule)?.delete(uid)) this.#pages.delete(entry);
      },
    };
  }

  /** Resolves once every change so far is stored. */
  save(): Promise<void> {
    return this.#pages.save();
  }

  #wasAdmittedSince(owner: WorkRule<'generate'>, { metadata = {} }: Resource): boolean {
    const { policy, rule, work, reads } = owner;
    const wasSkipped = work.skipBackgroundRequests && metadata.labels?.[GenerateLabel.policyName] !== undefined;
    const runsOnCreate = policy.admission && rule.targets.some(({ operations }) => operations.includes('CREATE'));
    const since = this.get(ruleKey(owner))?.since ?? Infinity;
    // A stored trigger does not say who created it.
    if (reads.requester || wasSkipped || !runsOnCreate) return false;
    return Date.parse(metadata.creationTimestamp ?? '') > since + MAX_CLOCK_SKEW_MS;
  }

  #triggersOf(rule: string): Map<string, TriggerEntry> {
    if (!this.#triggers.has(rule)) this.#triggers.set(rule, new Map());
    return this.#triggers.get(rule)!;
  }
}

function format(entries: readonly Entry[]): PageTexts {
  const rules = entries.flatMap((entry) => ('state' in entry ? [[entry.rule, entry.state]] : []));
  const remembered = entries.filter((entry) => 'uid' in entry);
  const triggers: StoredTriggers = Array.from(
    groupBy(remembered, ({ rule }) => rule),
    ([rule, own]) => [
      rule,
      Array.from(
        groupBy(own, ({ replay }) => replay),
        ([replay, same]) => [replay, same.map(({ uid }) => uid).join('')],
      ),
    ],
  );
  return { rules: JSON.stringify(rules), triggers: JSON.stringify(triggers) };
}

function parse({ rules, triggers }: PageTexts): Entry[] {
  const entries: Entry[] = (JSON.parse(rules) as [string, RuleState][]).map(([rule, state]) => ({ rule, state }));
  for (const [rule, replays] of JSON.parse(triggers) as StoredTriggers) {
    for (const [replay, uids] of replays) {
      for (let at = 0; at < uids.length; at += SHORT_UID_LENGTH) {
        entries.push({ rule, uid: uids.slice(at, at + SHORT_UID_LENGTH), replay });
      }
    }
  }
  return entries;
}

function shortUid({ metadata }: Resource): string {
  return createHash('sha256')
    .update(metadata?.uid ?? '')
    .digest('base64url')
    .slice(0, SHORT_UID_LENGTH);
}
