import { LRUCache } from 'lru-cache';
import { hasStatus, tolerate } from '../../../cluster/api-error.ts';
import { parentKind } from '../../../engine/request-scope.ts';
import type { AdmissionRequest } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { Policy } from '../../../runtime/rule.ts';
import { formatJson } from '../../../values/json/text.ts';
import type { Admitted, Host } from '../host.ts';
import { ownWriteTest, skipsBackgroundRequests } from '../own-writes.ts';
import { objectAt, objectsAt, specOf, textOf } from '../policy-text.ts';
import type { PolicyRule } from '../rules.ts';
import { type Matches, Probe } from './probe.ts';
import {
  emptyRecord,
  type PendingRequest,
  pendingRequest,
  specOfRecord,
  UPDATE_REQUESTS,
  withRequests,
} from './record.ts';
import { mayReadSecretData, withoutSecretData } from './secret-data.ts';
import type { Work } from './work.ts';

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
  let probe = new Probe(host.policies(), work.phase, host.ports);
  host.onPolicies((set) => (probe = new Probe(set, work.phase, host.ports)));

  const record = async (current: Probe, admission: AdmissionRequest, candidates: PolicyRule[]): Promise<void> => {
    const isOwnRequest = isOwnWrite(admission);
    const applicable = candidates.filter((rule) => !isOwnRequest || !skipsBackgroundRequests(rule));
    if (applicable.length === 0) return;
    const isDelete = admission.operation === 'DELETE';
    const now = await current.matches(admission);
    const before = applicable.some(work.retracts) ? await matchesBefore(current, admission) : undefined;
    const runs = applicable.filter((each) => now.has(each.rule) && (!isDelete || actsOnDelete(each)));
    // A CEL policy's match conditions are part of its run, which the probe leaves out.
    const isCertain = ({ policy, rule }: PolicyRule): boolean =>
      policy.language === 'classic' && now.get(rule) === true;
    const retracts = applicable.filter(
      (each) => work.retracts(each) && before?.has(each.rule) && (isDelete ? !runs.includes(each) : !isCertain(each)),
    );
    const writes = [...new Set([...runs, ...retracts].map(({ policy }) => policy))].map((policy) => {
      const names = (rules: PolicyRule[]): string[] =>
        rules.filter((each) => each.policy === policy).map(({ rule }) => rule.name);
      const empty = emptyRecord(work.name, policy, admission, parentKind(admission, host.ports).kind);
      const name = empty.metadata?.name ?? '';
      // A rule that heeds our own writes, and changes its trigger each time, would otherwise never stop.
      if (isOwnRequest && echoes.set(name, (echoes.get(name) ?? 0) + 1).get(name)! > MAX_ECHOES_A_MINUTE) {
        return host.log.warn({ policy: policy.name, trigger: admission.name }, 'a policy triggers itself in a loop');
      }
      const needsOld = usesOldObject(policy) || (policy.language === 'classic' && names(retracts).length > 0);
      const request = pendingRequest(admission, names(runs), names(retracts), needsOld);
      const bare = withoutSecretData(request);
      return append(host, empty, bare === request || needsSecretData(host, policy) ? request : bare);
    });
    await Promise.all(writes);
  };

  host.beforeAdmitting(({ admission, only }: Admitted) => {
    if (admission.dryRun || admission.resource.resource === UPDATE_REQUESTS.resource) return undefined;
    const candidates = candidatesFor(probe, work, admission).filter(
      ({ policy, rule }) => !only || only(policy, rule.name),
    );
    return candidates.length > 0 ? record(probe, admission, candidates) : undefined;
  });
}

function candidatesFor(probe: Probe, work: Work, admission: AdmissionRequest): PolicyRule[] {
  const direct = probe.candidates(admission);
  if (admission.operation !== 'DELETE') return direct;
  const retracting = pastRequests(admission)
    .flatMap((past) => probe.candidates(past))
    .filter(work.retracts);
  return [...new Set([...direct, ...retracting])];
}

/** The requests by which the trigger, as it was before this one, could have matched. */
function pastRequests(admission: AdmissionRequest): AdmissionRequest[] {
  const { operation, oldObject, subResource } = admission;
  if (!oldObject || subResource) return [];
  const updated = { ...admission, operation: 'UPDATE', object: oldObject } as const;
  return operation === 'DELETE' ? [updated, { ...updated, operation: 'CREATE', oldObject: null }] : [updated];
}

async function matchesBefore(probe: Probe, admission: AdmissionRequest): Promise<Matches> {
  const all = await Promise.all(pastRequests(admission).map((past) => probe.matches(past)));
  return new Map(all.flatMap((matches) => [...matches]));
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

/** A rule acts on a deletion only if it names that operation. */
function actsOnDelete(owner: PolicyRule): boolean {
  const { match } = textOf(owner);
  const blocks =
    owner.policy.language === 'classic'
      ? [match, ...objectsAt(match, 'any'), ...objectsAt(match, 'all')].map((block) => objectAt(block, 'resources'))
      : objectsAt(specOf(owner.policy), 'matchConstraints', 'resourceRules');
  return blocks.some(({ operations }) => Array.isArray(operations) && operations.includes('DELETE'));
}

function needsSecretData(host: Host, policy: Policy): boolean {
  const exceptions = host.policies().exceptions.filter((each) => policy.rules.some((rule) => each.names(policy, rule)));
  return [policy, ...exceptions].some(({ document }) => mayReadSecretData(document));
}

const oldObjectUsers = new WeakMap<Policy, boolean>();

function usesOldObject(policy: Policy): boolean {
  if (!oldObjectUsers.has(policy)) oldObjectUsers.set(policy, formatJson(specOf(policy)).includes('oldObject'));
  return oldObjectUsers.get(policy) === true;
}
