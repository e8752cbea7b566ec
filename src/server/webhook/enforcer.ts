import type { Logger } from 'pino';
import type { Bypass } from '../../controllers/settings/settings.ts';
import type { Stage } from '../../controllers/webhooks/placement.ts';
import { decide, type Decision } from '../../engine/decision.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Evaluation, Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import { WITHHELD } from '../../runtime/disclosure.ts';
import { andThen, type Awaitable, type Ports } from '../../runtime/ports.ts';
import type { Phase, Request } from '../../runtime/request.ts';
import { Outgrown } from '../../runtime/scheduler.ts';
import { once } from '../../values/once.ts';
import { evaluateLarge, readOutline } from '../policy-thread/large-review.ts';
import { reviewBody } from '../policy-thread/review-body.ts';
import { auditWaits, withDeadline } from './deadline.ts';
import type { ReviewAnswer, ReviewHandler } from './exchange.ts';
import type { AdmissionMetrics } from './metrics/admission-metrics.ts';
import { type EncodedPatch, encodePatch, parseLongReview } from './review.ts';

const PHASES: Record<Stage, readonly Phase[]> = { mutate: ['mutate', 'verifyImages'], validate: ['validate'] };

/** The reviews that were answered and still have Audit rules running. Past this many, a review waits for its own. */
const MAX_LATE_REVIEWS = 2000;
let lateReviews = 0;

export interface Review {
  readonly stage: Stage;
  /** Where `whole` is set, its objects hold only their names. */
  readonly admission: AdmissionRequest;
  /** Parses all of a large review. */
  readonly whole?: (() => Promise<AdmissionRequest>) | undefined;
  readonly evaluation: Evaluation;
  readonly allowed: boolean;
  readonly only: Request['only'];
  /** This is a time on the clock of `performance.now()`. */
  readonly started: number;
}

/** What comes with the evaluation of a review that was judged on another thread. */
interface LargeParts {
  readonly patch: EncodedPatch | undefined;
  readonly whole: () => Promise<AdmissionRequest>;
}

export interface Enforcement {
  readonly ports: Ports;
  readonly log: Logger;
  readonly metrics: AdmissionMetrics;
  /** Logs what would have been done, and admits everything as it came. */
  readonly shadow: boolean;
  readonly recordMutations: boolean;
  policies(): PolicySet;
  /** Whether a request is admitted without a look, or which rules do not see it. */
  bypasses?(admission: AdmissionRequest, ports: Ports, recordsWork: boolean): Awaitable<Bypass>;
  narrowMutations?(admission: AdmissionRequest, only: Request['only']): Request['only'];
  beforeAdmitting?(review: Review): Promise<unknown> | undefined;
  afterReview(review: Review): void;
}

/** Answers reviews with the verdict of the policies, or of the rules among them that `only` picks. */
export function enforce(enforcement: Enforcement, stage: Stage, only?: Request['only']): ReviewHandler {
  const { log, metrics, shadow, recordMutations } = enforcement;
  const phases = PHASES[stage];

  function judge(
    admission: AdmissionRequest,
    rules: Request['only'],
    ports: Ports,
    started: number,
    body?: Buffer,
  ): Awaitable<ReviewAnswer> {
    const picked = (stage === 'mutate' && enforcement.narrowMutations?.(admission, rules)) || rules;
    const waitForAudit = lateReviews < MAX_LATE_REVIEWS ? auditWaits() : undefined;
    const request: Request = {
      admission,
      phases,
      trigger: 'admission',
      only: picked,
      recordMutations,
      waitForAudit,
      mayGiveUp: true,
    };
    if (body) return judgeLarge(request, ports, started, body);
    try {
      const evaluation = evaluate(enforcement.policies(), request, ports);
      if (!(evaluation instanceof Promise)) return conclude(request, evaluation, started);
      return evaluation.then(
        (settled) => conclude(request, settled, started),
        (error: unknown) => judgeIfOutgrown(error, request, ports, started),
      );
    } catch (error) {
      return judgeIfOutgrown(error, request, ports, started);
    }
  }

  async function judgeLarge(request: Request, ports: Ports, started: number, body: Buffer): Promise<ReviewAnswer> {
    const { evaluation, patch } = await evaluateLarge(enforcement.policies(), request, ports, body);
    return conclude(request, evaluation, started, { patch, whole: once(() => parseLongReview(body)) });
  }

  /** A review whose mutations make it large starts afresh, as if it had come so. */
  function judgeIfOutgrown(error: unknown, request: Request, ports: Ports, started: number): Promise<ReviewAnswer> {
    if (!(error instanceof Outgrown)) throw error;
    return judgeLarge(request, ports, started, reviewBody(request.admission));
  }

  function conclude(
    { admission, only: picked }: Request,
    evaluation: Evaluation,
    started: number,
    large?: LargeParts,
  ): Awaitable<ReviewAnswer> {
    const decision = decide(evaluation, admission);
    const { allowed } = decision;
    const patch = large ? large.patch : encodePatch(decision.patch);
    const review = { stage, admission, whole: large?.whole, evaluation, allowed, only: picked, started };
    const answer = {
      response: shadow ? { uid: admission.uid, allowed: true } : responseOf(admission.uid, decision, patch),
      afterwards: (): void => {
        const milliseconds = performance.now() - started;
        if (evaluation.late) void finishLate(review, evaluation.late, milliseconds);
        else metrics.countReview(stage, admission, evaluation.results, allowed, milliseconds);
        logReview(log, review, patch, shadow);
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

  /** With a `body`, `admission` is only the outline of the review in it. */
  function handle(
    admission: AdmissionRequest,
    started: number,
    deadline: number,
    body?: Buffer,
  ): Awaitable<ReviewAnswer> {
    const ports = withDeadline(enforcement.ports, deadline, admission.namespace);
    const bypassed = enforcement.bypasses?.(admission, ports, stage === 'validate') ?? false;
    if (bypassed === false) return judge(admission, only, ports, started, body);
    const answer = (bypass: Bypass): Awaitable<ReviewAnswer> =>
      bypass === true
        ? { response: { uid: admission.uid, allowed: true } }
        : judge(admission, bypass ? without(bypass, only) : only, ports, started, body);
    return andThen(bypassed, answer);
  }

  const unparsed: ReviewHandler['unparsed'] = async (body, started, deadline) =>
    handle(await readOutline(body), started, deadline, body);
  return Object.assign(handle, { unparsed });
}

function without(isLeftOut: NonNullable<Request['only']>, only: Request['only']): Request['only'] {
  return (policy, rule) => !isLeftOut(policy, rule) && (only?.(policy, rule) ?? true);
}

function responseOf(uid: string, decision: Decision, patch: EncodedPatch | undefined): AdmissionResponse {
  const { allowed, message = '', reason, warnings, auditAnnotations } = decision;
  const response: AdmissionResponse = { uid, allowed };
  if (!allowed) {
    response.status = { status: 'Failure', message, reason };
  } else if (patch) {
    response.patchType = 'JSONPatch';
    response.patch = patch.base64;
  }
  if (warnings.length > 0) response.warnings = [...warnings];
  if (auditAnnotations && Object.keys(auditAnnotations).length > 0) response.auditAnnotations = auditAnnotations;
  return response;
}

// Messages and patched values may quote the resource, and it may be a Secret, so only names and paths are logged.
function logReview(log: Logger, review: Review, patch: EncodedPatch | undefined, shadow: boolean): void {
  const { allowed } = review;
  const notable = !allowed || (shadow && patch);
  if (!notable && !log.isLevelEnabled('debug')) return;
  const { uid, kind, namespace, name, operation, userInfo } = review.admission;
  let rules = '';
  for (const { policy, rule, actions, outcome } of review.evaluation.results) {
    if (allowed ? outcome.patched : actions.deny)
      rules += `${rules && ' '}${policy.name}${rule.name && '/'}${rule.name}`;
  }
  // A rule may have made a key of Secret data.
  const isSensitive = patch && review.evaluation.results.some(({ outcome }) => outcome.sensitive);
  const paths = isSensitive ? [WITHHELD] : patch?.paths;
  const fields = { uid, kind: kind.kind, namespace, name, operation, user: userInfo.username, rules, paths };
  if (!notable) log.debug(fields, paths ? 'mutated' : 'admitted');
  else if (shadow) log.info(fields, allowed ? 'would have mutated' : 'would have denied');
  else log.info(fields, 'denied');
}
