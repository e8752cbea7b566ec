// Step 1 of pending work: before a request is admitted, each replica stores a record of the work that it will cause.
// A server that is killed at any moment has then either not accepted the request, or left its work behind.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Cache } from '../../../cluster/cache.ts';
import { backoff, pause } from '../../../cluster/timing.ts';
import { evaluate } from '../../../engine/evaluate.ts';
import { candidateRules, wouldMatch } from '../../../engine/match.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Ports } from '../../../runtime/ports.ts';
import type { Request } from '../../../runtime/request.ts';
import { EvaluationError, messageOf } from '../../../values/errors.ts';
import { groupBy } from '../../../values/group-by.ts';
import { reportRequest } from '../../reports/admission.ts';
import { bypasses, isOfControlPlaneKind } from '../../settings/settings.ts';
import { emitFailure, RuleFailure } from '../failures.ts';
import type { Admitted, Host } from '../host.ts';
import { ownWriteTest } from '../own-writes.ts';
import { retryLimitMs, sessionOf } from '../queues.ts';
import { ruleKey, rulesOf } from '../rules.ts';
import { runRule } from '../run-rule.ts';
import { observe } from './confirm.ts';
import {
  groupOf,
  isCall,
  type PendingRequest,
  type TriggeredRule,
  type TriggeredType,
  UPDATE_REQUESTS,
  WORK_LABEL,
  WORK_NAMES,
} from './record.ts';
import { headerOf, type RecordHeader, storeRecord, trimmed } from './store.ts';

const MAX_OWN_TRIGGERS_A_MINUTE = 10;
const MAX_COUNTED_TRIGGERS = 10_000;
/** This is within the shortest timeout that a webhook can have. */
const MAX_STORE_WAIT_MS = 500;
const MAX_UNSTORED = 1000;
const FIRST_RETRY_MS = 100;

/** What one policy has to do about a request. */
interface PolicyWork {
  readonly header: RecordHeader;
  readonly runs: readonly TriggeredRule[];
  readonly retracts: readonly TriggeredRule[];
}

export async function startRecorder(host: Host, type: TriggeredType): Promise<void> {
  const recorder = new Recorder(host, type, await ownWriteTest(host));
  host.beforeAdmitting((admitted) => recorder.beforeAdmitting(admitted));
}

class Recorder {
  readonly #host: Host;
  readonly #type: TriggeredType;
  readonly #isOwnWrite: (admission: AdmissionRequest) => boolean;
  readonly #ports: Ports;
  /** How often the server's own writes have fired each trigger within a minute. */
  readonly #ownTriggers = new LRUCache<string, number>({ max: MAX_COUNTED_TRIGGERS, ttl: 60_000, noUpdateTTL: true });
  /** The rules whose condition has caused an Event within a minute. */
  readonly #announced = new LRUCache<string, true>({ max: MAX_COUNTED_TRIGGERS, ttl: 60_000 });
  /** The number of stored records in each group. */
  readonly #pending = new Map<string, number>();
  #unstored = 0;

  constructor(host: Host, type: TriggeredType, isOwnWrite: (admission: AdmissionRequest) => boolean) {
    this.#host = host;
    this.#type = type;
    this.#isOwnWrite = isOwnWrite;
    this.#ports = withoutSlowLookups(host.ports);
    const labelSelector = `${WORK_LABEL}=${WORK_NAMES[type]}`;
    const records = { ...UPDATE_REQUESTS, namespace: host.namespace, labelSelector, metadataOnly: true };
    void new Cache<string>(sessionOf(host, host.signal), records, {
      project: ({ metadata }) => groupOf(metadata?.name ?? ''),
      onChange: (_, now, before) => {
        const group = now ?? before ?? '';
        const count = (this.#pending.get(group) ?? 0) + Number(now !== undefined) - Number(before !== undefined);
        if (count > 0) this.#pending.set(group, count);
        else this.#pending.delete(group);
      },
    }).ready;
  }

  beforeAdmitting({ admission, whole, only }: Admitted): Promise<void> | undefined {
    if (admission.dryRun || admission.resource.resource === UPDATE_REQUESTS.resource) return undefined;
    const candidates = this.#candidates(admission).filter(({ policy, rule }) => only?.(policy, rule.name) ?? true);
    if (candidates.length === 0) return undefined;
    return Promise.resolve(whole?.() ?? admission).then((review) => this.#record(review, candidates, only));
  }

  #candidates(admission: AdmissionRequest): TriggeredRule[] {
    const set = this.#host.policies();
    const rules = rulesOf(set, this.#type);
    if (rules.size === 0) return [];
    const about = (request: AdmissionRequest): TriggeredRule[] =>
      candidateRules(set, this.#type, request, this.#ports).flatMap((each) => rules.get(ruleKey(each)) ?? []);
    const past = admission.operation === 'DELETE' ? pastRequests(admission).flatMap(about).filter(isSynchronized) : [];
    return [...new Set([...about(admission), ...past])].filter(({ policy }) => policy.admission);
  }

  async #record(review: AdmissionRequest, candidates: TriggeredRule[], only: Request['only']): Promise<void> {
    const host = this.#host;
    const byPolicy = groupBy(candidates, ({ policy }) => policy).values();
    const planned = (await Promise.all(Array.from(byPolicy, (rules) => this.#plan(review, rules)))).flat();
    const mustProceed = isOfControlPlaneKind(host.settings(), review, host.ports);
    const seen = planned[0] && (await observe(host.cluster, planned[0].header.spec.resource, review, mustProceed));
    if (!seen) return;
    const { admission, ...observed } = seen;
    const isDelete = admission.operation === 'DELETE';
    // A second deletion of an object that is already terminating changes nothing.
    const isRepeat = isDelete && admission.oldObject?.metadata?.deletionTimestamp !== undefined;
    // The cluster cannot show who made a change, or that a call went through.
    const isUnprovable =
      isCall(admission) ||
      (admission.operation !== 'CREATE' && planned.some(({ runs }) => runs.some(({ reads }) => reads.requester)));
    if (isUnprovable && (await this.#isDeniedElsewhere(admission, only))) return;
    const stores = planned.map(({ header, retracts, ...rest }) => {
      const runs = isRepeat ? [] : rest.runs;
      const reads = [...runs, ...retracts].map((each) => each.reads);
      const keeps = {
        oldObject: isDelete ? runs.length > 0 : reads.some((each) => each.oldObject) || retracts.some(comparesOld),
        data: reads.some((each) => each.secretData),
      };
      const names = (rules: readonly TriggeredRule[]): string[] => rules.map(({ rule }) => rule.name);
      const request = { admission: trimmed(admission, keeps), rules: names(runs), retracts: names(retracts) };
      const owner = [...runs, ...retracts][0];
      if (!isRepeat) return this.#store(owner, header, { ...request, ...observed });
      // Without evidence, the record is no rival of the first deletion's.
      return retracts.length > 0 ? this.#store(owner, header, request) : [];
    });
    await Promise.all(stores.flat());
  }

  /** The cluster runs on writes of Nodes, ReplicaSets and the like, so none is refused for want of its record. */
  #store(owner: TriggeredRule | undefined, header: RecordHeader, request: PendingRequest): Promise<void> {
    const host = this.#host;
    if (!isOfControlPlaneKind(host.settings(), request.admission, host.ports))
      return storeRecord(host, header, request);
    const stored = this.#storeWithRetries(header, request).catch((error: unknown) => {
      const message = `a change of ${header.spec.resource.name} could not be recorded: ${messageOf(error)}`;
      host.log.error({ policy: header.spec.policy, error: message }, 'a trigger is lost');
      if (owner) emitFailure(host, WORK_NAMES[this.#type], owner, new Error(message));
    });
    return Promise.race([stored, sleep(MAX_STORE_WAIT_MS, undefined, { ref: false })]);
  }

  async #storeWithRetries(header: RecordHeader, request: PendingRequest): Promise<void> {
    const host = this.#host;
    for (let failures = 1; ; failures++) {
      try {
        return await storeRecord(host, header, request);
      } catch (error) {
        if (host.signal.aborted || this.#unstored >= MAX_UNSTORED) throw error;
        if (failures === 1) host.log.warn({ error: messageOf(error) }, 'a record waits to be stored');
      }
      this.#unstored++;
      await pause(backoff(failures, FIRST_RETRY_MS, retryLimitMs(this.#unstored)), host.signal);
      this.#unstored--;
    }
  }

  /** Gives nothing if the policy, whose candidate rules these are, needs no record of the request. */
  async #plan(admission: AdmissionRequest, candidates: readonly TriggeredRule[]): Promise<PolicyWork[]> {
    const isOwnWrite = this.#isOwnWrite(admission);
    const isDelete = admission.operation === 'DELETE';
    const runs: TriggeredRule[] = [];
    const retracts: TriggeredRule[] = [];
    for (const each of candidates) {
      if (isOwnWrite && each.work.skipBackgroundRequests) continue;
      const now = isDelete && !each.work.runsOnDelete ? 'no' : await wouldMatch(each, admission, this.#ports);
      if (now === 'error') void this.#reportError(each, admission);
      if (mayMatch(now)) runs.push(each);
      const staysMatched = isDelete ? mayMatch(now) : now === 'yes' && comparesOld(each);
      if (isSynchronized(each) && !staysMatched && (await this.#mayHaveMatched(each, admission))) retracts.push(each);
    }
    // A record with no rules tells the leader that this request, and not a pending one, made the change.
    const mayBeRival =
      isDelete || (admission.operation !== 'CREATE' && candidates.some(({ reads }) => reads.requester));
    const hasWork = runs.length + retracts.length > 0;
    if (!hasWork && !(mayBeRival && this.#pending.size > 0)) return [];
    const header = headerOf(this.#host, candidates[0]!, admission);
    if (!hasWork) return this.#pending.has(header.group) ? [{ header, runs, retracts }] : [];
    return isOwnWrite && this.#isLooping(header) ? [] : [{ header, runs, retracts }];
  }

  async #mayHaveMatched(owner: TriggeredRule, admission: AdmissionRequest): Promise<boolean> {
    const answers = await Promise.all(pastRequests(admission).map((past) => wouldMatch(owner, past, this.#ports)));
    return answers.some(mayMatch);
  }

  /** A condition that fails on a request leaves no record, since every retry would fail too. No review waits for this. */
  async #reportError(owner: TriggeredRule, admission: AdmissionRequest): Promise<void> {
    const host = this.#host;
    // The rule stops at that condition, and only the engine knows what its message may say.
    const results = await runRule(host, owner, admission).catch(() => []);
    const failed = results.filter(({ outcome }) => outcome.status === 'error');
    reportRequest(host, admission, failed);
    // Each write of the kind may meet the same fault, and those Events would crowd out all others.
    if (!failed[0] || this.#announced.has(ruleKey(owner))) return;
    this.#announced.set(ruleKey(owner), true);
    const trigger = admission.object ?? admission.oldObject ?? undefined;
    emitFailure(host, WORK_NAMES[this.#type], owner, new RuleFailure(failed[0].outcome.message), trigger);
  }

  /** A rule that acts on the server's own writes, and changes its trigger each time, would otherwise never stop. */
  #isLooping({ group, spec }: RecordHeader): boolean {
    const count = (this.#ownTriggers.get(group) ?? 0) + 1;
    this.#ownTriggers.set(group, count);
    if (count <= MAX_OWN_TRIGGERS_A_MINUTE) return false;
    this.#host.log.warn({ policy: spec.policy, trigger: spec.resource.name }, 'a policy triggers itself in a loop');
    return true;
  }

  /** The API server calls validating webhooks side by side, so this one does not hear what the others answer. */
  async #isDeniedElsewhere(admission: AdmissionRequest, only: Request['only']): Promise<boolean> {
    if (!only) return false;
    const host = this.#host;
    // The other webhooks leave out the rules that the filters keep from this request, as this one has.
    const bypass = await bypasses(host.settings(), admission, host.portsForReview());
    if (bypass === true) return false;
    const others: Request['only'] = (policy, rule) => !only(policy, rule) && !(bypass && bypass(policy, rule));
    const waitForAudit = (): Promise<void> => Promise.resolve();
    const request = { admission, phases: ['validate'], trigger: 'admission', only: others, waitForAudit } as const;
    const { results, late } = await evaluate(host.policies(), request, host.portsForReview());
    late?.catch(() => undefined);
    // An error may not recur in the other webhook. For all but a call, the cluster will show whether it did.
    return results.some(({ actions, outcome }) => actions.deny && (outcome.status === 'fail' || isCall(admission)));
  }
}

function mayMatch(answer: Awaited<ReturnType<typeof wouldMatch>>): boolean {
  return answer === 'yes' || answer === 'maybe';
}

function isSynchronized({ work }: TriggeredRule): boolean {
  return work.type === 'generate' && work.synchronize;
}

function comparesOld({ work }: TriggeredRule): boolean {
  return work.type === 'generate' && work.retractsWhen === 'stopsApplying';
}

/** The requests by which the trigger, as it was before this one, could have matched. */
function pastRequests(admission: AdmissionRequest): AdmissionRequest[] {
  const { operation, oldObject, subResource } = admission;
  if (!oldObject || subResource) return [];
  const updated = { ...admission, operation: 'UPDATE', object: oldObject } as const;
  return operation === 'DELETE' ? [updated, { ...updated, operation: 'CREATE', oldObject: null }] : [updated];
}

/** Admission must not wait for a precondition's lookup. Without the answer, the rule counts as one that may match. */
function withoutSlowLookups(ports: Ports): Ports {
  const later = (): never => {
    throw new EvaluationError('this lookup is left to the leader');
  };
  return {
    ...ports,
    getResource: (ref) => (ref.kind === 'Namespace' ? ports.getResource(ref) : later()),
    listResources: later,
    apiCall: later,
    http: later,
    globalContext: later,
    globalContextKind: later,
    images: new Proxy(ports.images, { get: () => later }),
  };
}
