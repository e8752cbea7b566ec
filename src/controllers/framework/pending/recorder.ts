import { LRUCache } from 'lru-cache';
import { hasStatus, tolerate } from '../../../cluster/api-error.ts';
import { candidateRules, wouldMatch } from '../../../engine/match.ts';
import { parentKind } from '../../../engine/request-scope.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { Ports } from '../../../runtime/ports.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Admitted, Host } from '../host.ts';
import { ownWriteTest } from '../own-writes.ts';
import { ruleKey, rulesOf, type WorkRule } from '../rules.ts';
import {
  emptyRecord,
  type PendingRequest,
  pendingRequest,
  specOfRecord,
  UPDATE_REQUESTS,
  withRequests,
} from './record.ts';
import { withoutSecretData } from './secret-data.ts';
import type { Triggered, Work } from './work.ts';

const MAX_CONFLICTS = 8;
const MAX_ECHOES_A_MINUTE = 10;
const MAX_ECHOING_TRIGGERS = 10_000;

/**
 * Writes a record of the work that a request will cause, before the request is admitted. A server that is killed at
 * any moment has then either not accepted the request, or left its work behind.
 */
export async function recordWork(host: Host, work: Work): Promise<void> {
  const isOwnWrite = await ownWriteTest(host);
  const echoes = new LRUCache<string, number>({ max: MAX_ECHOING_TRIGGERS, ttl: 60_000, noUpdateTTL: true });
  const ports = withoutSlowLookups(host.ports);

  const record = async (admission: AdmissionRequest, candidates: Candidate[]): Promise<void> => {
    const isOwnRequest = isOwnWrite(admission);
    const runs: Candidate[] = [];
    const retracts: Candidate[] = [];
    const isDelete = admission.operation === 'DELETE';
    for (const each of candidates.filter(({ work }) => !isOwnRequest || !work.skipBackgroundRequests)) {
      const now = isDelete && !each.work.runsOnDelete ? 'no' : await wouldMatch(each, admission, ports);
      if (now !== 'no') runs.push(each);
      const staysMatched = isDelete ? now !== 'no' : now === 'yes' && comparesOld(each);
      if (!isSynchronized(each) || staysMatched) continue;
      const before = await Promise.all(pastRequests(admission).map((past) => wouldMatch(each, past, ports)));
      if (before.some((answer) => answer !== 'no')) retracts.push(each);
    }
    const writes = [...new Map([...runs, ...retracts].map((each) => [each.policy, each])).values()].map((owner) => {
      const { policy } = owner;
      const own = (rules: Candidate[]): Candidate[] => rules.filter((each) => each.policy === policy);
      const names = (rules: Candidate[]): string[] => own(rules).map(({ rule }) => rule.name);
      const empty = emptyRecord(work.name, owner, admission, parentKind(admission, host.ports).kind);
      const name = empty.metadata?.name ?? '';
      // A rule that heeds our own writes, and changes its trigger each time, would otherwise never stop.
      if (isOwnRequest && echoes.set(name, (echoes.get(name) ?? 0) + 1).get(name)! > MAX_ECHOES_A_MINUTE) {
        return host.log.warn({ policy: policy.name, trigger: admission.name }, 'a policy triggers itself in a loop');
      }
      const reads = own([...runs, ...retracts]).map((each) => each.reads);
      const needsOld = reads.some(({ oldObject }) => oldObject) || own(retracts).some(comparesOld);
      const request = pendingRequest(admission, names(runs), names(retracts), needsOld);
      return append(host, empty, reads.some(({ secretData }) => secretData) ? request : withoutSecretData(request));
    });
    await Promise.all(writes);
  };

  host.beforeAdmitting(({ admission, only }: Admitted) => {
    if (admission.dryRun || admission.resource.resource === UPDATE_REQUESTS.resource) return undefined;
    const candidates = candidatesFor(host, work, admission).filter(
      ({ policy, rule }) => !only || only(policy, rule.name),
    );
    return candidates.length > 0 ? record(admission, candidates) : undefined;
  });
}

type Candidate = WorkRule<Triggered>;

function isSynchronized({ work }: Candidate): boolean {
  return work.type === 'generate' && work.synchronize;
}

function comparesOld({ work }: Candidate): boolean {
  return work.type === 'generate' && work.retractsWhen === 'stopsApplying';
}

function candidatesFor(host: Host, { phase }: Work, admission: AdmissionRequest): Candidate[] {
  const rules = rulesOf(host.policies(), phase);
  if (rules.size === 0) return [];
  const about = (request: AdmissionRequest): Candidate[] =>
    candidateRules(host.policies(), phase, request, host.ports).flatMap((each) => rules.get(ruleKey(each)) ?? []);
  const past = admission.operation === 'DELETE' ? pastRequests(admission).flatMap(about).filter(isSynchronized) : [];
  return [...new Set([...about(admission), ...past])].filter(({ policy }) => policy.admission);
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
    images: new Proxy(ports.images, { get: () => later }),
  };
}

/** The requests by which the trigger, as it was before this one, could have matched. */
function pastRequests(admission: AdmissionRequest): AdmissionRequest[] {
  const { operation, oldObject, subResource } = admission;
  if (!oldObject || subResource) return [];
  const updated = { ...admission, operation: 'UPDATE', object: oldObject } as const;
  return operation === 'DELETE' ? [updated, { ...updated, operation: 'CREATE', oldObject: null }] : [updated];
}

async function append({ cluster: { api }, namespace }: Host, empty: Resource, request: PendingRequest): Promise<void> {
  const address = { ...UPDATE_REQUESTS, namespace, name: empty.metadata?.name ?? '' };
  for (let attempt = 1; ; attempt++) {
    if (await tolerate(api.create({ ...UPDATE_REQUESTS, namespace }, withRequests(empty, [request])), 409)) return;
    try {
      const stored = await api.get(address);
      if (stored)
        return void (await api.replace(address, withRequests(stored, [...specOfRecord(stored).requests, request])));
    } catch (error) {
      if (!hasStatus(error, 404, 409) || attempt >= MAX_CONFLICTS) throw error;
    }
  }
}
