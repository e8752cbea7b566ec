// To parse a review of megabytes, or to find its patch, takes long and cannot be interrupted. So the main thread leaves
// such a review as bytes. Another thread reads and judges it, and sends back only names, results and the finished patch.
import { formatLongJson } from '../../pacing/slices.ts';
import type { WebhookState } from '../../controllers/handover/kyverno.ts';
import { unenforcedWarnings } from '../../engine/evaluate.ts';
import type { Evaluation, Result } from '../../engine/evaluation.ts';
import { documentsOf } from '../../engine/pacer.ts';
import type { Plan, PolicySet } from '../../engine/policy-set.ts';
import { parentKind } from '../../engine/request-scope.ts';
import { secretMutationsOutside } from '../../engine/secret-mutations.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import { pause } from '../../pacing/pause.ts';
import type { Document } from '../../policy/document.ts';
import type { Ports } from '../../runtime/ports.ts';
import { PHASES, type Request } from '../../runtime/request.ts';
import type { Exception, Policy, Rule } from '../../runtime/rule.ts';
import { Overloaded } from '../../runtime/scheduler.ts';
import { MAX_OPEN_BYTES } from '../webhook/load.ts';
import { type EncodedPatch, MalformedReview } from '../webhook/review.ts';
import type { ReviewResults, Verdict } from './messages.ts';
import { PolicyThread } from './policy-thread.ts';
import { partiesOf } from './scheduler.ts';

/** It is not the thread of costly policies, so that a review which is merely large does not wait for those. */
const thread = new PolicyThread();
const MAX_BYTES_OF_A_SENDER = MAX_OPEN_BYTES / 3;
const held = new Set<{ sender: string; bytes: number }>();

/** Gives the request with only the names of its objects. Throws a MalformedReview. */
export async function readOutline(body: Buffer): Promise<AdmissionRequest> {
  const read = await holding(body, [], (parties) => thread.run({ type: 'outline', body }, { parties, ports: {} }));
  if ('malformed' in read) throw new MalformedReview(read.malformed);
  return read.outline;
}

/** As `evaluate`, where `request` holds the outline of the review in `body`. No result holds the resource. */
export async function evaluateLarge(
  set: PolicySet,
  request: Request,
  ports: Ports,
  body: Buffer,
): Promise<{ evaluation: Evaluation; patch: EncodedPatch | undefined }> {
  const { phases = PHASES, recordMutations = false } = request;
  const blank = { results: [], patched: undefined, warnings: unenforcedWarnings(set, request), traces: [] };
  const kind = parentKind(request.admission, ports);
  const plan = set.planForResource(request.admission, kind);
  const { policies, rules, exceptions } = rulesFor(set, plan, request);
  if (policies.length === 0) return { evaluation: blank, patch: undefined };
  const documents = documentsOf(policies, exceptions);
  // An outline is too little to tell whether such a rule matches.
  const holdsSecretData = secretMutationsOutside(plan, request, kind).length > 0;
  const job = {
    body,
    documents,
    settings: set.settings,
    phases,
    rules,
    recordMutations,
    holdsSecretData,
    now: ports.now(),
  };
  const adopt = (results: ReviewResults): Result[] =>
    results.map((result) => {
      const policy = policies[result.policy] as Policy;
      return { ...result, policy, rule: policy.rules[result.rule] as Rule };
    });
  let ended!: Promise<ReviewResults>;
  const { results, patch, hasLate } = await new Promise<Verdict>((resolve, reject) => {
    ended = holding(body, partiesOf(request.admission), (parties) =>
      thread.run({ type: 'review', job }, { parties, ports, onVerdict: resolve }),
    );
    ended.catch(reject);
  });
  const late = hasLate ? ended.then(adopt) : undefined;
  // The caller awaits this only once it has answered, and a failure before then must not end the process.
  late?.catch(() => undefined);
  // To receive a long patch takes time, and so does sending it on.
  await pause();
  return { evaluation: { ...blank, results: adopt(results), late }, patch };
}

/** As `mutateOnce`, for the review in `body`. `admission` may be its outline. */
export function mutateLargeOnce(
  { admission, body }: { admission: AdmissionRequest; body: Buffer },
  response: AdmissionResponse,
  kyverno: WebhookState,
  mutate: (body: Uint8Array) => Promise<AdmissionResponse>,
): Promise<AdmissionResponse> {
  const task = { type: 'mutate-once', body, response, kyverno } as const;
  return holding(body, partiesOf(admission), (parties) => thread.run(task, { parties, ports: { mutate } as object }));
}

/** As `lintWarnings`. */
export async function lintLarge(document: Document, ports: Ports, installed: readonly Document[]): Promise<string[]> {
  const parties = [`namespace ${document.value.metadata?.namespace ?? ''}`];
  const documents = await formatLongJson([document, ...installed].map(({ value }) => value));
  return thread.run({ type: 'lint', documents }, { parties, ports });
}

/** The policies and exceptions that a request needs, in the set's order, with the names of each policy's rules. */
function rulesFor(
  set: PolicySet,
  plan: Plan,
  { phases = PHASES, only }: Request,
): { policies: Policy[]; rules: string[][]; exceptions: Exception[] } {
  const names = new Map<Policy, string[]>();
  const exceptions = new Set<Exception>();
  for (const { policy, rules } of phases.flatMap((phase) => plan.get(phase) ?? [])) {
    for (const planned of rules) {
      if (only && !only(policy, planned.rule.name)) continue;
      if (!names.get(policy)?.push(planned.rule.name)) names.set(policy, [planned.rule.name]);
      for (const exception of planned.exceptions) exceptions.add(exception);
    }
  }
  const policies = set.policies.filter((policy) => names.has(policy));
  return {
    policies,
    rules: policies.map((policy) => names.get(policy) ?? []),
    exceptions: set.exceptions.filter((exception) => exceptions.has(exception)),
  };
}

/**
 * A caller that hangs up no longer counts as load, but the thread still holds its review. A review that has not been
 * read has no parties yet.
 */
async function holding<T>(body: Buffer, parties: string[], work: (parties: string[]) => Promise<T>): Promise<T> {
  const mine = { sender: parties.join('\n'), bytes: body.length };
  const bytesOf = (some: (typeof mine)[]): number => some.reduce((sum, { bytes }) => sum + bytes, mine.bytes);
  if (bytesOf([...held]) > MAX_OPEN_BYTES) {
    throw new Overloaded(`large reviews that are being judged may hold at most ${MAX_OPEN_BYTES} bytes`);
  }
  if (mine.sender && bytesOf([...held].filter(({ sender }) => sender === mine.sender)) > MAX_BYTES_OF_A_SENDER) {
    throw new Overloaded(
      `the large reviews of one user in one namespace may hold at most ${MAX_BYTES_OF_A_SENDER} bytes`,
    );
  }
  held.add(mine);
  try {
    return await work(parties);
  } finally {
    held.delete(mine);
  }
}
