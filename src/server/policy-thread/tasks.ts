// The work that the main thread hands over: a costly policy or projection, a large review, a policy's lint, or its native form.
import { LRUCache } from 'lru-cache';
import { mutateOnce } from '../../controllers/handover/once.ts';
import { lintWarnings } from '../../controllers/lint-warnings.ts';
import { Refusal } from '../../convert/refusal.ts';
import { compile } from '../../engine/compile.ts';
import { decide } from '../../engine/decision.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { project } from '../../rules/global-context-entry.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Request } from '../../runtime/request.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { PolicyJob, JobResult } from '../../runtime/scheduler.ts';
import { EvaluationError } from '../../values/errors.ts';
import { growthOf } from '../../values/json/size.ts';
import { formatJson, parseJson } from '../../values/json/text.ts';
import { type Json, type JsonObject, objectAt } from '../../values/json.ts';
import { auditWaits } from '../webhook/deadline.ts';
import { encodePatch, MalformedReview, parseReview } from '../webhook/review.ts';
import { reviewBody } from './review-body.ts';
import type { ReviewJob, ReviewResults, Task, TaskResults, Verdict } from './messages.ts';

const MAX_COMPILED_CHARACTERS = 8_000_000;
/** This is several times what a cluster can store. */
const MAX_PATCH_BYTES = 16 * 1024 * 1024;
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
  if (task.type === 'mutate-once') return runMutateOnce(task, ports as never);
  if (task.type === 'projection') return runProjection(task, ports);
  if (task.type === 'lint') {
    const [document, ...installed] = documentsIn(task.documents);
    return lintWarnings(document as Document, ports, installed);
  }
  if (task.type === 'native') return translate(documentsIn(task.documents), ports);
  try {
    return { outline: outlineOf(parse(task.body)) };
  } catch (error) {
    if (error instanceof MalformedReview) return { malformed: error.message };
    throw error;
  }
}

async function runPolicy(job: PolicyJob, ports: Ports): Promise<JobResult> {
  const { request, rules, room } = job;
  const only: Request['only'] = (_, rule) => rules.includes(rule);
  const { results, patched } = await evaluate(setOf(job), { ...request, only }, ports);
  const given = request.payload?.value ?? request.admission.object ?? undefined;
  // Every rule's output is sent, since the record of mutations compares them.
  const outputs = [given, ...results.flatMap(({ outcome }) => outcome.patched ?? []), patched];
  if (room !== undefined && !fitsIn(room, outputs)) return { results: [], patched: undefined, hasOutgrown: true };
  return {
    results: results.map(({ policy, rule, outcome, ...rest }) => ({
      ...rest,
      rule: policy.rules.indexOf(rule),
      outcome: { ...outcome, violations: undefined },
    })),
    patched: patched === given ? undefined : patched,
  };
}

/** Whether each value adds so little to the one before it that all of them together fit. */
function fitsIn(room: number, values: readonly (Json | undefined)[]): boolean {
  let left = room;
  return values.slice(1).every((value, at) => (left -= growthOf(values[at], value, left)) >= 0);
}

async function runReview(job: ReviewJob, ports: Ports, send: (verdict: Verdict) => void): Promise<ReviewResults> {
  const { phases, rules, recordMutations, holdsSecretData } = job;
  const set = setOf(job);
  if (set.policies.length !== rules.length) throw new Error('a policy did not compile on the thread of large reviews');
  const places = new Map(set.policies.map((policy, at) => [policy, at]));
  const placeOf = (policy: Policy): number => places.get(policy) as number;
  const only: Request['only'] = (policy, rule) => rules[placeOf(policy as Policy)]?.includes(rule) ?? false;
  const admission = parse(job.body);
  const waitForAudit = auditWaits();
  const request: Request = {
    admission,
    phases,
    trigger: 'admission',
    only,
    recordMutations,
    waitForAudit,
    holdsSecretData,
  };
  const evaluation = await evaluate(set, request, ports);
  const portable = ({ policy, rule, outcome, ...rest }: Result): ReviewResults[number] => ({
    ...rest,
    policy: placeOf(policy),
    rule: policy.rules.indexOf(rule),
    outcome: withoutResources(outcome),
  });
  const patch = encodePatch(decide(evaluation, admission).patch);
  if (patch && (patch.base64.length / 4) * 3 > MAX_PATCH_BYTES) {
    throw new Error(`the patch is larger than the limit of ${MAX_PATCH_BYTES} bytes`);
  }
  send({ results: evaluation.results.map(portable), patch, hasLate: evaluation.late !== undefined });
  return ((await evaluation.late) ?? []).map(portable);
}

/** The second run of the mutations is a review like any other, which the main thread knows how to judge. */
function runMutateOnce(
  { body, response, kyverno }: Extract<Task, { type: 'mutate-once' }>,
  { mutate }: { mutate(body: Uint8Array): Promise<AdmissionResponse> },
): Promise<AdmissionResponse> {
  return mutateOnce(parse(body), response, kyverno, (again) => mutate(reviewBody(again)));
}

async function translate(documents: readonly Document[], ports: Ports): Promise<TaskResults['native']> {
  const { translateToNative } = await import('../../convert/native/translate.ts');
  const { policies, exceptions } = compile(documents);
  try {
    const sources = { policy: policies[0] as Policy, exceptions, discovery: ports.discovery() };
    return { resources: formatJson(translateToNative(sources)) };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message };
    throw error;
  }
}

function documentsIn(json: Uint8Array): Document[] {
  return (parseJson(textOf(json)) as Resource[]).map((value) => ({ value }));
}

function runProjection(
  { spec, name, data }: Extract<Task, { type: 'projection' }>,
  ports: Ports,
): TaskResults['projection'] {
  try {
    return { json: Buffer.from(formatJson(project(spec, name, parseJson(textOf(data)), ports))) };
  } catch (error) {
    if (error instanceof EvaluationError) return { fault: error.message };
    throw error;
  }
}

function withoutResources(outcome: Outcome): Outcome {
  return { ...outcome, violations: undefined, patched: outcome.patched && namesOf(outcome.patched) };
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
  return parseReview(textOf(body));
}

export function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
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
