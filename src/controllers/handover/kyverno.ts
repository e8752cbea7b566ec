// This folder lets Thyra run beside Kyverno and take over each job at the moment when Kyverno gives it up, or hand it
// back. docs/switch.md has the steps. This file follows which parts of Kyverno are at work. once.ts keeps a mutation
// from applying twice, update-requests.ts carries out the work that Kyverno has queued, and reachability.ts keeps new
// webhooks from failing writes.
import { Cache } from '../../cluster/cache.ts';
import type { Session } from '../../cluster/session.ts';
import type { Resource } from '../../kube/resource.ts';
import { objectsAt, valueAt } from '../../values/json.ts';
import { Observable, watchOne } from '../framework/observable.ts';
import { addressOf } from '../webhooks/configurations.ts';
import type { Stage } from '../webhooks/placement.ts';

/** The hand-over turns Kyverno's webhooks off with a selector on this label that no object can satisfy. */
export const HANDOVER_LABEL = 'thyra/handover';

const COMPONENT = 'app.kubernetes.io/component';
const BACKGROUND_COMPONENTS = ['background-controller', 'cleanup-controller', 'reports-controller'];
const WORKLOADS = [
  { group: 'apps', version: 'v1', resource: 'deployments' },
  { group: '', version: 'v1', resource: 'pods' },
];

/** `changing` means that an API server may still be handling requests by the earlier configuration. */
export type WebhookState = 'on' | 'off' | 'changing';

export class KyvernoState {
  /** Whether its background, cleanup and reports controllers have all stopped. */
  readonly backgroundStopped = new Observable(false);
  /** Whether its admission controller, which writes the status of policies, has stopped. */
  readonly admissionStopped = new Observable(false);
  /** Whether the API server asks Kyverno about resources, as last seen. */
  readonly webhooksOn = new Observable(false);
  readonly #session: Session;
  readonly #webhooks = new Map<Stage, { isOn: boolean; since: number }>();

  private constructor(session: Session) {
    this.#session = session;
  }

  /** Resolves once the state of every part is known. */
  static async follow(session: Session, namespace: string): Promise<KyvernoState> {
    const kyverno = new KyvernoState(session);
    await Promise.all([
      kyverno.#followWorkloads(namespace),
      kyverno.#followWebhooks('mutate'),
      kyverno.#followWebhooks('validate'),
    ]);
    return kyverno;
  }

  /**
   * Whether the API server called Kyverno for the request in hand. A watch may trail that request, so this reads the
   * configuration again. A change counts as `changing` for `settleMs`.
   */
  async webhookState(stage: Stage, settleMs: number): Promise<WebhookState> {
    try {
      const { since, isOn } = this.#note(stage, await this.#session.api.get(addressOf('kyverno', stage)));
      return performance.now() - since < settleMs ? 'changing' : isOn ? 'on' : 'off';
    } catch {
      return 'changing';
    }
  }

  #note(stage: Stage, configuration: Resource | undefined): { isOn: boolean; since: number } {
    const isOn = objectsAt(configuration, 'webhooks').some(
      (webhook) => !objectsAt(webhook, 'objectSelector', 'matchExpressions').some(({ key }) => key === HANDOVER_LABEL),
    );
    const known = this.#webhooks.get(stage);
    if (known?.isOn === isOn) return known;
    const state = { isOn, since: known ? performance.now() : -Infinity };
    this.#webhooks.set(stage, state);
    this.webhooksOn.set([...this.#webhooks.values()].some((each) => each.isOn));
    this.#session.log.info({ stage }, `hand-over: Kyverno's webhooks are ${isOn ? 'on' : 'off'}`);
    return state;
  }

  async #followWebhooks(stage: Stage): Promise<void> {
    const configuration = await watchOne(this.#session, addressOf('kyverno', stage));
    this.#note(stage, configuration.value);
    configuration.onChange((value) => this.#note(stage, value));
  }

  /** A controller counts as running from when its Deployment wants a Pod until its last Pod has ended. */
  async #followWorkloads(namespace: string): Promise<void> {
    const labelSelector = `${COMPONENT} in (admission-controller,${BACKGROUND_COMPONENTS.join()})`;
    const project = (workload: Resource): string | undefined => {
      const hasEnded = ['Succeeded', 'Failed'].includes(String(valueAt(workload, ['status', 'phase'])));
      return hasEnded || valueAt(workload, ['spec', 'replicas']) === 0
        ? undefined
        : workload.metadata?.labels?.[COMPONENT];
    };
    const update = (): void => {
      if (!caches.every(({ synced }) => synced)) return;
      const running = new Set(caches.flatMap((cache) => cache.values()));
      const stopped = !BACKGROUND_COMPONENTS.some((component) => running.has(component));
      if (stopped !== this.backgroundStopped.value) {
        this.#session.log.info({}, `hand-over: ${stopped ? 'Thyra' : 'Kyverno'} does the background work`);
        this.backgroundStopped.set(stopped);
      }
      const isGone = !running.has('admission-controller');
      if (isGone !== this.admissionStopped.value) this.admissionStopped.set(isGone);
    };
    const caches = WORKLOADS.map(
      (type) => new Cache(this.#session, { ...type, namespace, labelSelector }, { project, onChange: update }),
    );
    await Promise.all(caches.map(({ ready }) => ready));
    update();
  }
}
