// Nothing announces that a user has lost a right. So the leader asks again about each author whom the webhook checked,
// and notes the answer in the approval, where every replica sees it.
import pLimit from 'p-limit';
import { pause } from '../../cluster/timing.ts';
import type { UserInfo } from '../../kube/admission.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { Requester } from '../../pacing/requester.ts';
import { messageOf } from '../../values/errors.ts';
import { groupBy } from '../../values/group-by.ts';
import { digest } from '../framework/digest.ts';
import type { Host } from '../framework/host.ts';
import type { Approval, Approvals, Entry } from './approvals.ts';
import { type Access, ANY_SECRET, type Author } from './check.ts';

/** The leader waits this long before each call to the API server. */
const PACE_MILLISECONDS = 50;
/** A binding that is being replaced is missing for a moment, so a change counts only if it is still there after this long. */
const CONFIRM_MILLISECONDS = 5000;
/** Thousands of namespaces may wait for a turn at once, so they have a line of their own. */
const RECHECKS: Requester = { namespace: '' };

type Session = Pick<Host, 'ports' | 'log' | 'signal'>;
type Store = Pick<Approvals, 'entries' | 'rewrite'>;

type Holds = (access: Access) => Promise<boolean>;
type RightsOf = (user: UserInfo, namespace: string) => Holds;

/** Each namespace has one call in the line at a time, so a tenant with many policies delays only its own checks. */
export class Rechecker {
  readonly #session: Session;
  readonly #approvals: Store;
  readonly #confirmAfter: number;
  readonly #line = pLimit(1);
  readonly #underWay = new Set<string>();
  #fault: string | undefined;

  constructor(session: Session, approvals: Store, confirmAfter = CONFIRM_MILLISECONDS) {
    this.#session = session;
    this.#approvals = approvals;
    this.#confirmAfter = confirmAfter;
  }

  /**
   * Checks each namespace with which no earlier round is still busy. It never rejects, and an approval about which it
   * gets an error stays as it is.
   */
  async round(): Promise<void> {
    const rightsOf = this.#sharedAnswers();
    const all = groupBy(this.#approvals.entries, ({ approvals }) => approvals[0]?.policy?.namespace ?? '');
    const due = [...all].filter(([namespace]) => namespace && !this.#underWay.has(namespace));
    await Promise.all(due.map(([namespace, entries]) => this.#recheck(namespace, entries, rightsOf)));
    if (this.#fault)
      this.#session.log.warn({ error: this.#fault }, 'could not check the authors of some policies again');
    this.#fault = undefined;
  }

  async #recheck(namespace: string, entries: readonly Entry[], rightsOf: RightsOf): Promise<void> {
    const { log, signal } = this.#session;
    const suspects: Entry[] = [];
    this.#underWay.add(namespace);
    await this.#forEachChanged(entries, rightsOf, (entry) => void suspects.push(entry));
    if (suspects.length > 0) await pause(this.#confirmAfter, signal);
    await this.#forEachChanged(suspects, this.#sharedAnswers(), async (entry, approval) => {
      await this.#paced(() => this.#approvals.rewrite(entry, approval));
      const { user, lost, getsSecrets } = approval.author ?? {};
      log.warn({ policy: approval.policy, user: user?.username, lost, getsSecrets }, "an author's rights have changed");
    });
    this.#underWay.delete(namespace);
  }

  async #forEachChanged(
    entries: readonly Entry[],
    rightsOf: RightsOf,
    visit: (entry: Entry, now: Approval) => Promise<void> | void,
  ): Promise<void> {
    for (const entry of entries) {
      const [approval] = entry.approvals;
      if (!approval?.author?.accesses || !approval.policy?.namespace) continue;
      await takeTurn(RECHECKS);
      try {
        const author = await asItIsNow(approval.author, rightsOf(approval.author.user, approval.policy.namespace));
        if (digest(author) !== digest(approval.author)) await visit(entry, { ...approval, author });
      } catch (error) {
        if (this.#session.signal.aborted) return;
        this.#fault = messageOf(error);
      }
    }
  }

  /** Asks each question once. Most rights hold for all names, and a GitOps account's in all namespaces, so those go first. */
  #sharedAnswers(): RightsOf {
    const answers = new Map<string, Promise<boolean>>();
    return (user, namespace) => {
      const who = digest(user);
      const holdsIn = (place: string, access: Access): Promise<boolean> => {
        const key = `${who} ${place} ${JSON.stringify(access)}`;
        const answer = answers.get(key) ?? this.#paced(() => this.#ask(user, access, place));
        answers.set(key, answer);
        return answer;
      };
      return async (access) => {
        const { name, ...anyName } = access;
        for (const place of name ? ['', namespace] : [''])
          if (await holdsIn(place, anyName).catch(() => false)) return true;
        return holdsIn(namespace, access);
      };
    };
  }

  async #ask(user: UserInfo, access: Access, namespace: string): Promise<boolean> {
    const { allowed, error } = await this.#session.ports.authorize({
      user,
      resourceAttributes: { ...access, namespace },
    });
    if (!allowed && error) throw new Error(error);
    return allowed;
  }

  #paced<T>(call: () => Promise<T>): Promise<T> {
    const { signal } = this.#session;
    return this.#line(async () => {
      await pause(PACE_MILLISECONDS, signal);
      signal.throwIfAborted();
      return call();
    });
  }
}

async function asItIsNow(author: Author, holds: Holds): Promise<Author> {
  for (const access of author.accesses ?? []) if (!(await holds(access))) return { ...author, lost: access };
  const getsSecrets = author.getsSecrets === undefined ? undefined : await holds(ANY_SECRET);
  return { ...author, lost: undefined, getsSecrets };
}
