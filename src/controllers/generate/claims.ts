// Several jobs may want the same synchronized resource, as when each ServiceAccount of a namespace asks for its one
// NetworkPolicy, or when a GeneratingPolicy replaces a classic rule. This file finds those jobs again.
import { storedRequest } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { childController } from '../../cluster/timing.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import type { Job } from '../framework/pending/task.ts';
import { policyKey, ruleKey, rulesOf, type WorkRule } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import type { Claim } from './origin.ts';
import type { GenerateState, Replay } from './state.ts';

export function claimOf(job: Job<'generate'>): Claim {
  const { operation, subResource, userInfo } = job.admission;
  const { username, uid, groups } = userInfo;
  return {
    rule: ruleKey(job),
    trigger: referenceTo(job.trigger),
    operation: !subResource && (operation === 'CREATE' || operation === 'UPDATE') ? operation : undefined,
    user: job.reads.requester ? { username, uid, groups } : undefined,
  };
}

export function synchronizedRule(host: Host, key: string): WorkRule<'generate'> | undefined {
  const owner = rulesOf(host.policies(), 'generate').get(key);
  return owner?.work.synchronize ? owner : undefined;
}

/** Whether a rule says that it takes over from the rule with this key. */
export function replaces({ work }: WorkRule<'generate'>, key: string): boolean {
  return work.replaces?.rules.some((name) => `${policyKey(work.replaces!.policy)}/${name}` === key) ?? false;
}

/** The keys of the rules that take over from one. */
export function successorsOf(host: Host, key: string): string[] {
  return [...rulesOf(host.policies(), 'generate').values()].filter((each) => replaces(each, key)).map(ruleKey);
}

/** The claim's trigger, unless it has gone or is being deleted. */
export async function readTrigger(
  { cluster }: Host,
  { trigger }: Pick<Claim, 'trigger'>,
): Promise<Resource | undefined> {
  const live = await cluster.read(trigger);
  return live?.metadata?.uid === trigger.uid && !live?.metadata?.deletionTimestamp ? live : undefined;
}

/** The job of a claim, on its trigger as that is stored now. */
export async function jobOf(host: Host, claim: Claim): Promise<Job<'generate'> | undefined> {
  const owner = synchronizedRule(host, claim.rule);
  const trigger = owner && claim.operation && (await readTrigger(host, claim));
  if (!owner || !trigger) return undefined;
  const type = await host.cluster.discovery.resolve(claim.trigger.apiVersion, claim.trigger.kind);
  return { ...owner, admission: replayed(storedRequest(type, trigger), claim), trigger };
}

export function replayed(stored: AdmissionRequest, replay: Replay): AdmissionRequest {
  const [operation, user] = [replay.operation ?? stored.operation, replay.user ?? {}];
  return { ...stored, operation, userInfo: user, oldObject: operation === 'CREATE' ? null : stored.object };
}

/** Walks all triggers that some rules have been through, until `attempt` succeeds for one. */
export async function searchJobs(
  host: Host,
  session: Session,
  state: GenerateState,
  rules: Iterable<string>,
  attempt: (job: Job<'generate'>) => Promise<boolean>,
): Promise<Job<'generate'> | undefined> {
  const search = childController(session.signal);
  let found: Job<'generate'> | undefined;
  let turn: Promise<unknown> = Promise.resolve();
  try {
    for (const owner of [...rules].flatMap((key) => synchronizedRule(host, key) ?? [])) {
      await walkTargets(
        host,
        { api: session.api, log: session.log, signal: search.signal },
        owner,
        async (stored, trigger) => {
          const replay = state.replayFor(owner, trigger);
          const visit = async (): Promise<void> => {
            if (!replay || found) return;
            const job = { ...owner, admission: replayed(stored, replay), trigger };
            if (await attempt(job)) found = job;
            if (found) search.abort();
          };
          await (turn = turn.then(visit, visit));
        },
      );
    }
  } catch (error) {
    if (!found) throw error;
  } finally {
    search.abort();
  }
  session.signal.throwIfAborted();
  return found;
}
