// This folder runs policies with files in place of a cluster, for `apply`, `test`, `diff` and the playground. `input/`
// reads manifests, `lookups/` answers a policy's lookups from them, `results/` explains and compares outcomes, and
// `suite/` runs test files. This file makes the admission request for one manifest and evaluates it.
import { evaluate } from '../engine/evaluate.ts';
import type { Evaluation } from '../engine/evaluation.ts';
import type { PolicySet } from '../engine/policy-set.ts';
import type { Operation, UserInfo } from '../kube/admission.ts';
import type { Resource } from '../kube/resource.ts';
import type { Ports } from '../runtime/ports.ts';
import { PHASES, type Request } from '../runtime/request.ts';
import type { Policy } from '../runtime/rule.ts';
import { deepEqual, type JsonObject } from '../values/json.ts';
import type { Values } from './input/file-schemas.ts';
import { applyValues, operationIn, resourceValues, ruleValues } from './input/given-values.ts';
import { admissionFor } from './request.ts';
import type { Subject } from './input/subject.ts';
import { withoutSecretData } from './results/secrets.ts';

/** The policies, and what stands in for the cluster and the user. */
export interface OfflineContext {
  readonly set: PolicySet;
  readonly ports: Ports;
  readonly values?: Values | undefined;
  readonly userInfo?: UserInfo | undefined;
}

export interface Judgement extends Evaluation {
  readonly subject: Subject;
}

const STAGES = [PHASES.slice(0, PHASES.indexOf('validate')), PHASES.slice(PHASES.indexOf('validate'))];

/** Makes the request for a subject and evaluates it. `operation` comes before any in the values. */
export async function judge(offline: OfflineContext, subject: Subject, operation?: Operation): Promise<Judgement> {
  const { set, ports, values, userInfo } = offline;
  if (subject.payload) return { ...(await evaluate(set, payloadRequest(offline, subject.payload), ports)), subject };
  const { resource, oldResource, only } = subject;
  const evaluation = await (values || set.planForPayload('JSON').size > 0
    ? evaluateInParts(offline, subject, operation)
    : evaluate(
        set,
        { admission: admissionFor(resource, ports.discovery(), { operation, oldResource, userInfo }), only },
        ports,
      ));
  const { results, traces } = evaluation;
  const patched = patchedBy(evaluation, resource);
  if (ports.isPartial) return { patched, results, traces, subject };
  const { original, ...shown } = withoutSecretData({ patched, results, traces }, resource);
  return { ...shown, subject: { ...subject, resource: original } };
}

function patchedBy({ results, patched }: Evaluation, before: Resource): Resource {
  return patched && patched !== before && results.some(({ outcome }) => outcome.patched) ? patched : before;
}

/** Policies need requests of their own where they are given different values, or are about payloads. */
async function evaluateInParts(offline: OfflineContext, subject: Subject, operation?: Operation): Promise<Evaluation> {
  const { set, ports } = offline;
  const evaluations: Evaluation[] = [];
  let patched = subject.resource;
  const groups = groupByValues(offline, subject.resource);
  // Every policy mutates before any validates, whichever values it is given.
  for (const phases of groups.length > 1 ? STAGES : [PHASES]) {
    for (const group of groups) {
      const request = resourceRequest(offline, { ...subject, resource: patched }, group, { operation, phases });
      const evaluation = await evaluate(set, request, ports);
      patched = patchedBy(evaluation, patched);
      evaluations.push(evaluation);
    }
  }
  // To a ValidatingPolicy in JSON mode, a manifest is a payload like any other.
  if (set.planForPayload('JSON').size > 0) {
    const request = payloadRequest(offline, { mode: 'JSON', value: patched });
    evaluations.push(await evaluate(set, { ...request, phases: ['validate'] }, ports));
  }
  return {
    patched,
    results: evaluations.flatMap(({ results }) => results),
    traces: evaluations.flatMap(({ traces }) => traces),
  };
}

/** Policies that are given the same values, and so can share a request. Without `policies`, all of them. */
interface ValuesGroup {
  readonly values: JsonObject;
  readonly policies?: Policy[];
}

function groupByValues({ set, values = {} }: OfflineContext, { metadata }: Resource): ValuesGroup[] {
  if (!values.policies?.length) return [{ values: values.globalValues ?? {} }];
  const groups: Required<ValuesGroup>[] = [];
  for (const policy of set.policies) {
    const given = resourceValues(values, policy.language === 'classic' ? policy.name : undefined, metadata?.name);
    const same = groups.find((group) => deepEqual(group.values, given));
    if (same) same.policies.push(policy);
    else groups.push({ values: given, policies: [policy] });
  }
  return groups;
}

function resourceRequest(
  offline: OfflineContext,
  { resource, oldResource, only }: Subject,
  group: ValuesGroup,
  { operation, phases }: Pick<Request, 'phases'> & { operation?: Operation },
): Request {
  const { ports, values, userInfo } = offline;
  const options = {
    operation: operation ?? operationIn(group.values),
    oldResource,
    userInfo,
    subresources: values?.subresources,
  };
  const plain = admissionFor(resource, ports.discovery(), options);
  if (!values) return { admission: plain, only };
  const { admission, variables } = applyValues(plain, group.values);
  const { policies } = group;
  return {
    admission,
    phases,
    values: (policy, rule) => ({ ...variables, ...ruleValues(values, policy, rule) }),
    only: policies ? (policy, rule) => policies.includes(policy as Policy) && (only?.(policy, rule) ?? true) : only,
  };
}

function payloadRequest({ ports }: OfflineContext, payload: Request['payload']): Request {
  return { admission: { ...admissionFor({}, ports.discovery()), object: null }, payload };
}
