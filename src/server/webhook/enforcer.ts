import type { Logger } from 'pino';
import type { Stage } from '../../controllers/webhooks/placement.ts';
import { decide, type Decision } from '../../engine/decision.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Evaluation, Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Awaitable, Ports } from '../../runtime/ports.ts';
import type { Phase, Request } from '../../runtime/request.ts';
import { formatJson } from '../../values/json/text.ts';
import { auditWaits, withDeadline } from './deadline.ts';
import type { ReviewAnswer, ReviewHandler } from './exchange.ts';
import type { AdmissionMetrics } from './metrics/admission-metrics.ts';

const PHASES: Record<Stage, readonly Phase[]> = { mutate: ['mutate', 'verifyImages'], validate: ['validate'] };

/** The reviews that were answered and still have Audit rules running. Past this many, a review waits for its own. */
const MAX_LATE_REVIEWS = 2000;
let lateReviews = 0;

export interface Review {
  readonly stage: Stage;
  readonly admission: AdmissionRequest;
  readonly evaluation: Evaluation;
  readonly allowed: boolean;
  readonly only: Request['only'];
  /** This is a time on the clock of `performance.now()`. */
  readonly started: number;
}

export interface Enforcement {
  readonly ports: Ports;
  readonly log: Logger;
  readonly metrics: AdmissionMetrics;
  /** Logs what would have been done, and admits everything as it came. */
  readonly shadow: boolean;
  readonly recordMutations: boolean;
  policies(): PolicySet;
  /** Whether a request is admitted without a look. */
  bypasses?(admission: AdmissionRequest, ports: Ports): Awaitable<boolean>;
  narrowMutations?(admission: AdmissionRequest, only: Request['only']): Request['only'];
  beforeAdmitting?(review: Review): Promise<unknown> | undefined;
  afterReview(review: Review): void;
}

/** Answers reviews with the verdict of the policies, or of the rules among them that `only` picks. */
export function enforce(enforcement: Enforcement, stage: Stage, only?: Request['only']): ReviewHandler {
  const { log, metrics, shadow, recordMutations } = enforcement;
  const phases = PHASES[stage];

  function judge(admission: AdmissionRequest, ports: Ports, started: number): Awaitable<ReviewAnswer> {
    const picked = (stage === 'mutate' && enforcement.narrowMutations?.(admission, only)) || only;
    const waitForAudit = lateReviews < MAX_LATE_REVIEWS ? auditWaits() : undefined;
    const request: Request = { admission, phases, trigger: 'admission', only: picked, recordMutations, waitForAudit };
    const evaluation = evaluate(enforcement.policies(), request, ports);
    if (!(evaluation instanceof Promise)) return conclude(admission, evaluation, started);
    return evaluation.then((settled) => conclude(admission, settled, started));
  }

  function conclude(admission: AdmissionRequest, evaluation: Evaluation, started: number): Awaitable<ReviewAnswer> {
    const decision = decide(evaluation, admission);
    const { allowed } = decision;
    const review = { stage, admission, evaluation, allowed, only, started };
    const answer = {
      response: shadow ? { uid: admission.uid, allowed: true } : responseOf(admission.uid, decision),
      afterwards: (): void => {
        const milliseconds = performance.now() - started;
        if (evaluation.late) void finishLate(review, evaluation.late, milliseconds);
        else metrics.countReview(stage, admission, evaluation.results, allowed, milliseconds);
        logReview(log, review, decision, shadow);
        enforcement.afterReview(review);
      },
    };
    const accepted = allowed && stage === 'validate' ? enforcement.beforeAdmitting?.(review) : undefined;
    return accepted ? accepted.then(() => answer) : answer;
  }

  /** The results of Audit rules that outlasted the answer still reach the metrics, reports and Events. */
  async function finishLate(review: Review, late: Promise<readonly Result[]>, milliseconds: number): Promise<void> {
    const { admission, evaluation, allowed } = review;
    lateReviews++;
    try {
      const results = await late;
      metrics.countReview(stage, admission, [...evaluation.results, ...results], allowed, milliseconds);
      enforcement.afterReview({ ...review, evaluation: { ...evaluation, results, late: undefined } });
    } catch (error) {
      log.error({ err: error }, 'an Audit rule failed after its review');
    }
    lateReviews--;
  }

  return (admission, started, deadline) => {
    const ports = withDeadline(enforcement.ports, deadline);
    const bypassed = enforcement.bypasses?.(admission, ports) ?? false;
    if (bypassed === false) return judge(admission, ports, started);
    const admitted = { response: { uid: admission.uid, allowed: true } };
    return bypassed === true ? admitted : bypassed.then((is) => (is ? admitted : judge(admission, ports, started)));
  };
}

function responseOf(uid: string, decision: Decision): AdmissionResponse {
  const { allowed, message = '', reason, warnings, auditAnnotations, patch } = decision;
  const response: AdmissionResponse = { uid, allowed };
  if (!allowed) {
    response.status = { status: 'Failure', message, reason };
  } else if (patch.length > 0) {
    response.patchType = 'JSONPatch';
    response.patch = Buffer.from(formatJson(patch)).toString('base64');
  }
  if (warnings.length > 0) response.warnings = [...warnings];
  if (auditAnnotations && Object.keys(auditAnnotations).length > 0) response.auditAnnotations = auditAnnotations;
  return response;
}

// Messages and patched values may quote the resource, and it may be a Secret, so only names and paths are logged.
function logReview(log: Logger, review: Review, { allowed, patch }: Decision, shadow: boolean): void {
  const notable = !allowed || (shadow && patch.length > 0);
  if (!notable && !log.isLevelEnabled('debug')) return;
  const { uid, kind, namespace, name, operation, userInfo } = review.admission;
  let rules = '';
  for (const { policy, rule, actions, outcome } of review.evaluation.results) {
    if (allowed ? outcome.patched : actions.deny)
      rules += `${rules && ' '}${policy.name}${rule.name && '/'}${rule.name}`;
  }
  const paths = patch.length > 0 ? patch.map(({ path }) => path) : undefined;
  const fields = { uid, kind: kind.kind, namespace, name, operation, user: userInfo.username, rules, paths };
  if (!notable) log.debug(fields, paths ? 'mutated' : 'admitted');
  else if (shadow) log.info(fields, allowed ? 'would have mutated' : 'would have denied');
  else log.info(fields, 'denied');
}
