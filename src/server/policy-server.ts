import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Cluster } from '../cluster/cluster.ts';
import { campaign } from '../cluster/leader.ts';
import { childController } from '../cluster/timing.ts';
import type { Result } from '../engine/evaluation.ts';
import type { AdmissionRequest } from '../kube/admission.ts';
import type { Awaitable, Ports } from '../runtime/ports.ts';
import type { Request } from '../runtime/request.ts';
import type { Policy } from '../runtime/rule.ts';
import { Approvals } from '../controllers/authors/approvals.ts';
import { checkAuthors } from '../controllers/authors/start.ts';
import { backgroundControllers } from '../controllers/background.ts';
import { followSecret, manageSecrets } from '../controllers/certificates/issuer.ts';
import type { ServingCertificates } from '../controllers/certificates/serving.ts';
import { recordResults } from '../controllers/events/describe.ts';
import { EventRecorder } from '../controllers/events/recorder.ts';
import type { GlobalContext } from '../controllers/global-context/store.ts';
import type { Admitted, Host } from '../controllers/framework/host.ts';
import { Observable } from '../controllers/framework/observable.ts';
import { KyvernoState } from '../controllers/handover/kyverno.ts';
import { followReachability } from '../controllers/handover/reachability.ts';
import { PolicyValidator } from '../controllers/policies/validator.ts';
import { measureInvalid } from '../controllers/policies/invalid-metric.ts';
import { PolicyStore, type StoreOptions } from '../controllers/policies/store.ts';
import { checkFilters } from '../controllers/settings/check-filters.ts';
import { type Bypass, bypasses } from '../controllers/settings/settings.ts';
import { watchSettings } from '../controllers/settings/watch.ts';
import { StatusWriter } from '../controllers/status/writer.ts';
import type { Registration } from '../controllers/webhooks/configurations.ts';
import { Registrar } from '../controllers/webhooks/registrar.ts';
import { Moves } from '../controllers/webhooks/moves.ts';
import { findRoute, type Route } from '../controllers/webhooks/routes.ts';
import { Replicas } from '../controllers/replicas/replicas.ts';
import { ownWriteTest } from '../controllers/framework/own-writes.ts';
import { imagesFor } from '../io/image-ports.ts';
import { unlessKyvernoQueues, whileLeaderAnd } from './handover.ts';
import { translateElsewhere } from './policy-thread/native-form.ts';
import { withDeadline } from './webhook/deadline.ts';

const MAX_STOP_MILLISECONDS = 5000;
/** The share of a webhook's timeout that a hook's lookups may take. The rest is for what it then writes. */
const HOOK_SHARE = 0.85;

export interface ServerOptions extends Registration, StoreOptions {
  readonly leaseSeconds: number;
  readonly omitEvents: readonly string[];
  readonly certificateLifetime: number;
  readonly tlsSecret?: string | undefined;
  /** Where this is set, the caller offers the certificate. */
  readonly tlsCert?: string | undefined;
}

export interface ServerDependencies {
  readonly cluster: Cluster;
  readonly ports: Ports;
  readonly log: Logger;
  readonly registry: Registry;
  readonly serving: ServingCertificates;
  readonly globalContext: GlobalContext;
  countScan(admission: AdmissionRequest, results: readonly Result[]): void;
}

/** What the admission server needs of the controllers. */
export interface PolicyServer {
  readonly set: PolicyStore['set'];
  readonly replicas: Replicas;
  readonly validator: PolicyValidator;
  /** This is defined only during a hand-over. */
  readonly kyverno: KyvernoState | undefined;
  /** This is undefined until the webhook configurations exist. */
  readonly trusted: Registrar['trusted'];
  findRoute(path: string): Route | undefined;
  bypasses(admission: AdmissionRequest, ports: Ports, recordsWork: boolean): Awaitable<Bypass>;
  narrowMutations(admission: AdmissionRequest, only: Request['only']): Request['only'];
  beforeAdmitting(admitted: Admitted): Promise<unknown> | undefined;
  afterReview(admitted: Admitted): void;
  /** Hands the Lease back, so that another replica leads while this one drains. */
  resign(): Promise<void>;
  stop(): Promise<void>;
}

/** Loads the cluster's policies and settings, and starts every controller. */
export async function startPolicyServer(
  options: ServerOptions,
  dependencies: ServerDependencies,
): Promise<PolicyServer> {
  const { cluster, ports, log, registry, serving, globalContext } = dependencies;
  const { name, namespace, leaseSeconds, shadow } = options;
  const identity = `${hostname()}-${randomBytes(3).toString('hex')}`;
  const life = childController(cluster.signal);
  const candidacy = childController(life.signal);
  const term = new Observable<AbortSignal | undefined>(undefined);
  const whileLeader: Host['whileLeader'] = (lead) => {
    term.onChange((signal) => signal && lead(signal));
    if (term.value?.aborted === false) lead(term.value);
  };

  const settings = await watchSettings(cluster, namespace, name);
  const approvals = new Approvals(cluster, { name, namespace });
  await approvals.ready;
  // A shadow checks no authors, and shows tenants nothing.
  const store = new PolicyStore(cluster, settings, options, (value) => (shadow ? value : approvals.mark(value)));
  approvals.changed.onChange((uids) => store.amendAgain(uids));
  measureInvalid(store, registry);
  const moves = new Moves(store.set, (policy) => store.registeredGeneration(policy), life.signal);
  const session = { api: cluster.api, log, signal: life.signal };
  const kyverno = options.handover ? await KyvernoState.follow(session, options.handover) : undefined;
  const reachability = kyverno && (await followReachability(session, name, kyverno));
  const failsOpen = reachability?.failsOpen ?? new Observable(shadow);
  const replicas = new Replicas(session, store, approvals, registry, { namespace, name, identity, leaseSeconds });
  const registrar = new Registrar(cluster, options, {
    set: store.set,
    settings,
    caBundle: serving.caBundle,
    moves,
    replicas,
    failsOpen,
  });
  const statuses = new StatusWriter(cluster, store, registrar, replicas);
  const recorder = new EventRecorder(cluster, settings, registry, { ...options, identity });
  const validator = new PolicyValidator(cluster, ports, store);
  validator.checks.push(({ policy }) => registrar.check(policy));
  validator.checks.push(({ policy }) => checkFilters(policy, settings.value, cluster.discovery.current));
  registrar.trusted.onChange((trusted) => serving.observe(trusted));
  await Promise.all([store.start(), globalContext.start(ports), registrar.start()]);
  if (options.tlsSecret) await followSecret(cluster, namespace, options.tlsSecret, serving);
  else if (!options.tlsCert) whileLeader(await manageSecrets(cluster, options, options.certificateLifetime, serving));

  const inCharge = kyverno?.backgroundStopped ?? new Observable(true);
  const whileWritingStatus = kyverno ? whileLeaderAnd(whileLeader, kyverno.admissionStopped) : whileLeader;

  const before: Parameters<Host['beforeAdmitting']>[0][] = [];
  const after: Parameters<Host['afterAdmission']>[0][] = [];
  const finishers = [(): Promise<void> => recorder.flush(), (): Promise<void> => replicas.leave()];
  const host: Host = {
    name,
    namespace,
    identity,
    leaseSeconds,
    cluster,
    // The image lookups of all background work take one share, as those of one review do.
    ports: { ...ports, images: imagesFor({ namespace }, ports.images) },
    portsForReview: () => withDeadline(ports, performance.now() + options.webhookTimeout * 1000 * HOOK_SHARE),
    log,
    registry,
    inCharge,
    whileLeader: kyverno ? whileLeaderAnd(whileLeader, inCharge) : whileLeader,
    flags: { ...options },
    signal: life.signal,
    onStop: (finish) => finishers.push(finish),
    policies: () => store.set.value,
    onPolicies: (listener) => store.set.onChange(listener),
    settings: () => settings.value,
    onSettings: (listener) => settings.onChange(listener),
    emit: (event) => recorder.emit(() => [event]),
    recordScan: (admission, { results }, isNews) => {
      dependencies.countScan(admission, results);
      if (!isNews || !inCharge.value) return;
      const violations = results.filter(({ outcome }) => outcome.status !== 'pass');
      recordResults(recorder, { source: 'scan', admission, results: violations, blocked: false, set: store.set.value });
    },
    beforeAdmitting: (hook) => before.push(hook),
    afterAdmission: (hook) => after.push(hook),
    checkPolicies: (check) => validator.checks.push(check),
    addStatus: (policy, fields) => statuses.add(policy, fields),
    checkReadiness: (check) => statuses.checks.push(check),
    translateToNative: translateElsewhere,
    delegate: (policy, delegated) => registrar.delegate(policy, delegated),
    isInWebhooks: (policy) => registrar.isInWebhooks(policy),
  };

  whileLeader((signal) => registrar.lead(signal));
  if (reachability) host.afterAdmission(reachability.noteReview);
  if (!shadow) {
    whileWritingStatus((signal) => statuses.lead(signal));
    whileWritingStatus((signal) => globalContext.lead(signal, host.emit));
    host.afterAdmission(({ admission, evaluation: { results }, allowed }) =>
      recordResults(recorder, { source: 'admission', admission, results, blocked: !allowed, set: store.set.value }),
    );
    checkAuthors(host, approvals, replicas);
    whileLeader((signal) => void approvals.lead(store.set, signal));
    for (const controller of backgroundControllers) await controller.start(host);
  }
  const isOwnWrite = await ownWriteTest(host);
  // The first read may have met an API server that was starting, and a leader registers only the kinds that it knows.
  await cluster.discovery.refresh();
  const campaigning = campaign(
    { ...session, signal: candidacy.signal },
    { namespace, name, identity, leaseSeconds },
    (signal) => term.set(signal),
  );

  const beforeAdmitting: PolicyServer['beforeAdmitting'] = (admitted) => {
    let waits: Promise<void>[] | undefined;
    for (const hook of before) {
      const wait = hook(admitted);
      if (wait) (waits ??= []).push(wait);
    }
    return waits && Promise.all(waits);
  };

  return {
    set: store.set,
    kyverno,
    replicas,
    findRoute: (path) => findRoute(path, moves),
    validator,
    trusted: registrar.trusted,
    bypasses: (admission, limited, recordsWork) => bypasses(settings.value, admission, limited, recordsWork),
    narrowMutations: (admission, only) => (isOwnWrite(admission) ? forBackgroundWrite(only) : only),
    beforeAdmitting: kyverno ? unlessKyvernoQueues(kyverno, host, beforeAdmitting) : beforeAdmitting,
    afterReview: (admitted) => {
      for (const hook of after) hook(admitted);
    },
    resign: () => {
      candidacy.abort();
      return campaigning;
    },
    stop: async () => {
      life.abort();
      const patience = new Promise((resolve) => setTimeout(resolve, MAX_STOP_MILLISECONDS).unref());
      await Promise.race([patience, Promise.allSettled([campaigning, ...finishers.map((finish) => finish())])]);
    },
  };
}

/** The rules that may mutate a background controller's own write. */
function forBackgroundWrite(only: Request['only']): Request['only'] {
  return (policy, rule) => !(policy as Policy).skipsBackgroundWrites && (only?.(policy, rule) ?? true);
}
