// Joins the hand-over from Kyverno (controllers/handover) to the server's elections and reviews.
import { childController } from '../cluster/timing.ts';
import type { Admitted, Host } from '../controllers/framework/host.ts';
import type { Observable } from '../controllers/framework/observable.ts';
import { rulesOf } from '../controllers/framework/rules.ts';
import type { KyvernoState } from '../controllers/handover/kyverno.ts';
import { mutateOnce } from '../controllers/handover/once.ts';
import type { ReviewHandler } from './webhook/exchange.ts';

/** A request that began before a change of Kyverno's webhooks may reach Thyra as late as a webhook's timeout. */
const MUTATION_SETTLE_MS = 10_000;
/** The two validating webhooks are called side by side, so only the lag of an API server's watch counts. */
const RECORDING_SETTLE_MS = 2000;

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
  return async (admission, ...times) => {
    const answer = await handle(admission, ...times);
    if (!answer.response.patch) return answer;
    const state = await kyverno.webhookState('mutate', MUTATION_SETTLE_MS);
    const response = await mutateOnce(
      admission,
      answer.response,
      state,
      async (again) => (await handle(again, ...times)).response,
    );
    return { ...answer, response };
  };
}
