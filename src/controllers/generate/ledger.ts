import { randomBytes } from 'node:crypto';
import type { ApiClient } from '../../cluster/api-client.ts';
import { tolerate } from '../../cluster/api-error.ts';
import { SECRETS } from '../../cluster/core-types.ts';
import type { GroupVersionResource, Resource } from '../../kube/resource.ts';
import { objectAt } from '../../values/json.ts';
import type { ObjectReference } from '../events/event.ts';

type Place = typeof SECRETS & { namespace: string; name: string };

/** What must outlive both the server and the policy, for one synchronized rule. */
export interface LedgerEntry {
  readonly policy: ObjectReference;
  /** The rule's name. It may be empty for a policy that has only one. */
  readonly rule: string;
  /** A trigger that is newer than this has been through the rule. */
  readonly since: number;
  /** Whether resources from before `since` have been looked for. */
  readonly adopted: boolean;
  readonly types: readonly GroupVersionResource[];
  /** What goes when the rule does. */
  readonly removes: 'nothing' | 'data' | 'all';
}

/** The leader's own state, in one Secret: the key that signs origins, and an entry for each synchronized rule. */
export class Ledger {
  readonly key: Buffer;
  readonly #api: ApiClient;
  readonly #place: Place;
  readonly #entries: Map<string, LedgerEntry>;
  #isSaved = true;
  #saving: Promise<void> = Promise.resolve();

  static async load(api: ApiClient, namespace: string, name: string): Promise<Ledger> {
    const place = { ...SECRETS, namespace, name };
    return new Ledger(api, place, await api.get(place));
  }

  private constructor(api: ApiClient, place: Place, secret: Resource | undefined) {
    const { key, rules } = objectAt(secret, 'data') as Record<string, string | undefined>;
    this.#api = api;
    this.#place = place;
    this.key = key ? Buffer.from(key, 'base64') : randomBytes(32);
    this.#entries = new Map(
      key && rules ? (JSON.parse(Buffer.from(rules, 'base64').toString()) as [string, LedgerEntry][]) : [],
    );
  }

  get entries(): ReadonlyMap<string, LedgerEntry> {
    return this.#entries;
  }

  /** Resolves once the change is stored. Undefined removes the entry. */
  set(rule: string, entry: LedgerEntry | undefined): Promise<void> {
    if (JSON.stringify(entry) !== JSON.stringify(this.#entries.get(rule))) this.#isSaved = false;
    if (entry) this.#entries.set(rule, entry);
    else this.#entries.delete(rule);
    const save = (): Promise<void> => this.#save();
    return (this.#saving = this.#saving.then(save, save));
  }

  async #save(): Promise<void> {
    if (this.#isSaved) return;
    this.#isSaved = true;
    const rules = Buffer.from(JSON.stringify([...this.#entries])).toString('base64');
    const secret = { metadata: { name: this.#place.name }, data: { key: this.key.toString('base64'), rules } };
    try {
      const replaced = await tolerate(this.#api.replace(this.#place, secret), 404);
      if (!replaced) await this.#api.create({ ...this.#place, name: undefined }, secret);
    } catch (error) {
      this.#isSaved = false;
      throw error;
    }
  }
}
