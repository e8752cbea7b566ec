import type { Session } from '../../cluster/session.ts';
import { messageOf } from '../../values/errors.ts';
import { objectsAt } from '../../values/json.ts';
import { Observable, watchOne } from '../framework/observable.ts';
import { addressOf } from '../webhooks/configurations.ts';
import type { KyvernoState } from './kyverno.ts';

export interface Reachability {
  /** Whether Thyra's webhooks are to be registered with `failurePolicy: Ignore`. */
  readonly failsOpen: Observable<boolean>;
  noteReview(): void;
}

/**
 * Webhooks are registered before their Pods are in the Service, and a firewall may keep the API server from them for
 * good. So while Kyverno still enforces, Thyra's webhooks fail open until the first review has arrived. Any replica may
 * get that review, and tells the leader by setting the policy webhook to `Fail`, which then stays so.
 */
export async function followReachability(session: Session, name: string, kyverno: KyvernoState): Promise<Reachability> {
  const address = addressOf(name, 'policies');
  const stored = await watchOne(session, address);
  const isReached = (): boolean => objectsAt(stored.value, 'webhooks')[0]?.failurePolicy === 'Fail';
  const failsOpen = new Observable(kyverno.webhooksOn.value && !isReached());
  for (const input of [stored, kyverno.webhooksOn]) {
    input.onChange(() => {
      // A configuration that is deleted and written again must not fail open a second time.
      if (failsOpen.value && (isReached() || !kyverno.webhooksOn.value)) failsOpen.set(false);
    });
  }
  let isWriting = false;
  function noteReview(): void {
    if (!failsOpen.value || !stored.value || isWriting) return;
    isWriting = true;
    const webhooks = objectsAt(stored.value, 'webhooks').map((webhook) => ({ ...webhook, failurePolicy: 'Fail' }));
    void session.api
      .replace(address, { ...stored.value, webhooks })
      .catch((error: unknown) => session.log.debug({ error: messageOf(error) }, 'the next review will try again'))
      .finally(() => (isWriting = false));
  }
  return { failsOpen, noteReview };
}
