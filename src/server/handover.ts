// Joins the hand-over from Kyverno (controllers/handover) to the server's elections and reviews.
import { childController } from '../cluster/timing.ts';
import type { Admitted, Host } from '../controllers/framework/host.ts';
import type { Observable } from '../controllers/framework/observable.ts';
import { rulesOf } from '../controllers/framework/rules.ts';
import type { KyvernoState } from '../controllers/handover/kyverno.ts';
import { mutateOnce } from '../controllers/handover/once.ts';
import type { AdmissionRequest, AdmissionResponse } from '../kube/admission.ts';
import { Outgrown } from '../runtime/scheduler.ts';
import { isLargerThan } from '../values/json/size.ts';
import { mutateLargeOnce, readOutline } from './policy-thread/large-review.ts';
import { reviewBody } from './policy-thread/review-body.ts';
import type { ReviewAnswer, ReviewHandler } from './webhook/exchange.ts';

/** A request that began before a change of Kyverno's webhooks may reach Thyra as late as a webhook's timeout. */
const MUTATION_SETTLE_MS = 10_000;
/** The two validating webhooks are called side by side, so only the lag of an API server's watch counts. */
const RECORDING_SETTLE_MS = 2000;
/** To find repeats takes the object's items times the patch's. Past either of these, another thread does it. */
const MAX_SMALL_VALUES = 1000;
const MAX_SMALL_PATCH_CHARACTERS = 8192;

type Times = [started: number, deadline: number];

/** Like `whileLeader`, but a term also starts and ends with a condition. */
export function whileLeaderAnd(whileLeader: Host['whileLeader'], condition: Observable<boolean>): Host['whileLeader'] {
  return (lead) =>
    whileLeader((leading) => {
      let term: AbortController | undefined;
      const follow = (holds: boolean): void => {
        term?.abort();
        term = holds ? childController(leading) : undefined;
        if (term) lead(term.signal);
      };
      condition.onChange(follow, leading);
      follow(condition.value);
    });
}

/** While Kyverno's webhooks are on, it queues the work that a request causes, so Thyra must not record that too. */
export function unlessKyvernoQueues(
  kyverno: KyvernoState,
  host: Host,
  record: (admitted: Admitted) => Promise<unknown> | undefined,
): typeof record {
  return (admitted) => {
    const set = host.policies();
    if (admitted.admission.dryRun || rulesOf(set, 'generate').size + rulesOf(set, 'mutateExisting').size === 0)
      return undefined;
    return kyverno
      .webhookState('validate', RECORDING_SETTLE_MS)
      .then((state) => (state === 'on' ? undefined : record(admitted)));
  };
}

export function mutatingAfter(kyverno: KyvernoState, handle: ReviewHandler): ReviewHandler {
  const judgeBytes = handle.unparsed as NonNullable<ReviewHandler['unparsed']>;

  async function applyOnce(
    answer: ReviewAnswer,
    given: AdmissionRequest | Buffer,
    times: Times,
  ): Promise<ReviewAnswer> {
    const { response } = answer;
    if (!response.patch) return answer;
    const state = await kyverno.webhookState('mutate', MUTATION_SETTLE_MS);
    if (state === 'off') return answer;
    const mutate = async (again: AdmissionRequest): Promise<AdmissionResponse> =>
      small((await handle(again, ...times)).response);
    try {
      if (!Buffer.isBuffer(given) && !isLargerThan(given.object, MAX_SMALL_VALUES)) {
        return { ...answer, response: await mutateOnce(given, small(response), state, mutate) };
      }
    } catch (error) {
      if (!(error instanceof Outgrown)) throw error;
    }
    const review = Buffer.isBuffer(given)
      ? { admission: await readOutline(given), body: given }
      : { admission: given, body: reviewBody(given) };
    const mutateLarge = async (again: Uint8Array): Promise<AdmissionResponse> =>
      (await judgeBytes(Buffer.from(again), ...times)).response;
    return { ...answer, response: await mutateLargeOnce(review, response, state, mutateLarge) };
  }

  const parsed = async (admission: AdmissionRequest, ...times: Times): Promise<ReviewAnswer> =>
    applyOnce(await handle(admission, ...times), admission, times);
  const unparsed = async (body: Buffer, ...times: Times): Promise<ReviewAnswer> =>
    applyOnce(await judgeBytes(body, ...times), body, times);
  return Object.assign(parsed, { unparsed });
}

function small(response: AdmissionResponse): AdmissionResponse {
  if ((response.patch?.length ?? 0) > MAX_SMALL_PATCH_CHARACTERS) throw new Outgrown();
  return response;
}
