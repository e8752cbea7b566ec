// The work that the main thread hands over: one costly policy, or the reading or judging of a large review.
import { LRUCache } from 'lru-cache';
import { compile } from '../../engine/compile.ts';
import { decide } from '../../engine/decision.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { PolicyJob, JobResult } from '../../runtime/scheduler.ts';
import { formatJson } from '../../values/json/text.ts';
import { type JsonObject, objectAt } from '../../values/json.ts';
import { auditWaits } from '../webhook/deadline.ts';
import { encodePatch, MalformedReview, parseReview } from '../webhook/review.ts';
import type { ReviewJob, ReviewResults, Task, TaskResults, Verdict } from './messages.ts';

const MAX_COMPILED_CHARACTERS = 8_000_000;
/** A message may list every container, and the main thread has to lay it out. */
const MAX_MESSAGE_CHARACTERS = 16_384;
const OUTLINED_METADATA = ['name', 'generateName', 'namespace', 'uid', 'resourceVersion', 'deletionTimestamp'];

const sets = new LRUCache<string, PolicySet>({
  maxSize: MAX_COMPILED_CHARACTERS,
  sizeCalculation: (_, key) => key.length,
});

export async function runTask(
  task: Task,
  ports: Ports,
  sendVerdict: (verdict: Verdict) => void,
): Promise<TaskResults[Task['type']]> {
  if (task.type === 'policy') return runPolicy(task.job, ports);
  if (task.type === 'review') return runReview(task.job, ports, sendVerdict);
  try {
    return { outline: outlineOf(parse(task.body)) };
  } catch (error) {
    if (error instanceof MalformedReview) return { malformed: error.message };
    throw error;
  }
}

async function runPolicy(job: PolicyJob, ports: Ports): Promise<JobResult> {
  const { request, rules } = job;
  const only: Request['only'] = (_, rule) => rules.includes(rule);
  const { results, patched } = await evaluate(setOf(job), { ...request, only }, ports);
  return {
    results: results.map(({ policy, rule, ...rest }) => ({ ...rest, rule: policy.rules.indexOf(rule) })),
    patched: patched === (request.payload?.value ?? request.admission.object) ? undefined : patched,
  };
}

async function runReview(job: ReviewJob, ports: Ports, send: (verdict: Verdict) => void): Promise<ReviewResults> {
  const { phases, rules, recordMutations } = job;
  const set = setOf(job);
  if (set.policies.length !== rules.length) throw new Error('a policy did not compile on the thread of large reviews');
  const places = new Map(set.policies.map((policy, at) => [policy, at]));
  const placeOf = (policy: Policy): number => places.get(policy) as number;
  const only: Request['only'] = (policy, rule) => rules[placeOf(policy as Policy)]?.includes(rule) ?? false;
  const admission = parse(job.body);
  const waitForAudit = auditWaits();
  const request: Request = { admission, phases, trigger: 'admission', only, recordMutations, waitForAudit };
  const evaluation = await evaluate(set, request, ports);
  const withoutResources = ({ policy, rule, outcome, ...rest }: Result): ReviewResults[number] => ({
    ...rest,
    policy: placeOf(policy),
    rule: policy.rules.indexOf(rule),
    outcome: {
      ...outcome,
      message: shortened(outcome.message),
      violations: undefined,
      patched: outcome.patched && namesOf(outcome.patched),
    },
  });
  send({
    results: evaluation.results.map(withoutResources),
    patch: encodePatch(decide(evaluation, admission).patch),
    hasLate: evaluation.late !== undefined,
  });
  return ((await evaluation.late) ?? []).map(withoutResources);
}

function shortened(message: string): string {
  return message.length > MAX_MESSAGE_CHARACTERS ? `${message.slice(0, MAX_MESSAGE_CHARACTERS)}...` : message;
}

function setOf({ documents, settings }: Pick<PolicyJob, 'documents' | 'settings'>): PolicySet {
  const key = formatJson([documents, settings]);
  const set =
    sets.get(key) ??
    compile(
      documents.map((value) => ({ value })),
      settings,
    );
  sets.set(key, set);
  return set;
}

function parse(body: Uint8Array): AdmissionRequest {
  return parseReview(Buffer.from(body.buffer, body.byteOffset, body.length).toString());
}

/** Keeps what filters, plans, metrics, Events and reports read, and what tells the server's own writes from others. */
function outlineOf(admission: AdmissionRequest): AdmissionRequest {
  const { uid, kind, resource, subResource, name, namespace, operation, userInfo, dryRun } = admission;
  const { object, oldObject, options } = admission;
  return {
    uid,
    kind,
    resource,
    subResource,
    name,
    namespace,
    operation,
    userInfo,
    dryRun,
    object: object && namesOf(object),
    oldObject: oldObject && namesOf(oldObject),
    options: textsOf(objectAt(options), ['fieldManager']),
  };
}

function namesOf(resource: Resource): Resource {
  const labels = textsOf(objectAt(resource, 'metadata', 'labels'), [GenerateLabel.policyName]);
  const metadata = { ...textsOf(objectAt(resource, 'metadata'), OUTLINED_METADATA), labels };
  return { ...textsOf(resource, ['apiVersion', 'kind']), metadata } as Resource;
}

function textsOf(object: JsonObject, keys: readonly string[]): JsonObject {
  return Object.fromEntries(keys.flatMap((key) => (typeof object[key] === 'string' ? [[key, object[key]]] : [])));
}
