// Nothing announces that a user has lost a right. So the leader asks again about each author whom the webhook checked,
// and notes the answer in the approval, where every replica sees it.
import { pause } from '../../cluster/timing.ts';
import type { UserInfo } from '../../kube/admission.ts';
import { takeTurn } from '../../pacing/pause.ts';
import { messageOf } from '../../values/errors.ts';
import { digest } from '../framework/digest.ts';
import type { Host } from '../framework/host.ts';
import type { Approval, Approvals, Entry } from './approvals.ts';
import { type Access, ANY_SECRET, type Author } from './check.ts';

/** The leader waits this long after each call to the API server. */
const PACE_MILLISECONDS = 50;
/** A binding that is being replaced is missing for a moment, so a change counts only if it is still there after this long. */
const CONFIRM_MILLISECONDS = 5000;

type Session = Pick<Host, 'ports' | 'log' | 'signal'>;

type Holds = (access: Access) => Promise<boolean>;

/** Makes one round over all approvals. It never rejects, and an approval about which it gets an error stays as it is. */
export async function recheckAuthors(
  session: Session,
  approvals: Pick<Approvals, 'entries' | 'rewrite'>,
  confirmAfter = CONFIRM_MILLISECONDS,
): Promise<void> {
  const { log, signal } = session;
  const suspects: Entry[] = [];
  await forEachChanged(session, approvals.entries, (entry) => void suspects.push(entry));
  if (suspects.length > 0) await pause(confirmAfter, signal);
  await forEachChanged(session, suspects, async (entry, approval) => {
    await approvals.rewrite(entry, approval);
    const { user, lost, getsSecrets } = approval.author ?? {};
    log.warn({ policy: approval.policy, user: user?.username, lost, getsSecrets }, "an author's rights have changed");
    await pause(PACE_MILLISECONDS, signal);
  });
}

async function forEachChanged(
  session: Session,
  entries: readonly Entry[],
  visit: (entry: Entry, now: Approval) => Promise<void> | void,
): Promise<void> {
  const rightsOf = sharedAnswers(session);
  let fault: string | undefined;
  for (const entry of entries) {
    const [approval] = entry.approvals;
    if (!approval?.author?.accesses || !approval.policy?.namespace) continue;
    await takeTurn();
    try {
      const author = await asItIsNow(approval.author, rightsOf(approval.author.user, approval.policy.namespace));
      if (session.signal.aborted) return;
      if (digest(author) !== digest(approval.author)) await visit(entry, { ...approval, author });
    } catch (error) {
      if (session.signal.aborted) return;
      fault = messageOf(error);
    }
  }
  if (fault) session.log.warn({ error: fault }, 'could not check the authors of some policies again');
}

async function asItIsNow(author: Author, holds: Holds): Promise<Author> {
  for (const access of author.accesses ?? []) if (!(await holds(access))) return { ...author, lost: access };
  const getsSecrets = author.getsSecrets === undefined ? undefined : await holds(ANY_SECRET);
  return { ...author, lost: undefined, getsSecrets };
}

/** Asks each question once. A GitOps account may be the author in every namespace, so it first asks about them all. */
function sharedAnswers({ ports, signal }: Session): (user: UserInfo, namespace: string) => Holds {
  const answers = new Map<string, Promise<boolean>>();
  const ask = async (user: UserInfo, access: Access, namespace: string): Promise<boolean> => {
    await pause(PACE_MILLISECONDS, signal);
    signal.throwIfAborted();
    const { allowed, error } = await ports.authorize({ user, resourceAttributes: { ...access, namespace } });
    if (!allowed && error) throw new Error(error);
    return allowed;
  };
  return (user, namespace) => {
    const who = digest(user);
    const holdsIn = (place: string, access: Access): Promise<boolean> => {
      const key = `${who} ${place} ${JSON.stringify(access)}`;
      const answer = answers.get(key) ?? ask(user, access, place);
      answers.set(key, answer);
      return answer;
    };
    return async (access) => (await holdsIn('', access).catch(() => false)) || holdsIn(namespace, access);
  };
}
