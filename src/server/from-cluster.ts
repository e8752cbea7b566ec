import { LRUCache } from 'lru-cache';
import { Cluster } from '../cluster/cluster.ts';
import { usesServiceAccount } from '../cluster/connection.ts';
import { livePorts } from '../cluster/live-ports.ts';
import { ServingCertificates } from '../controllers/certificates/serving.ts';
import { GlobalContext } from '../controllers/global-context/store.ts';
import { startPolicyServer } from './policy-server.ts';
import { POLICY_PATH } from '../controllers/webhooks/configurations.ts';
import { enforce, type Enforcement } from './webhook/enforcer.ts';
import type { ReviewAnswer, ReviewHandler } from './webhook/exchange.ts';
import { parseLongReview } from './webhook/review.ts';
import type { AdmissionRequest } from '../kube/admission.ts';
import { refuse } from '../offline/input/input-error.ts';
import { refusingPods } from './callers.ts';
import { followCertificateFiles } from './certificate-files.ts';
import { lintLarge } from './policy-thread/large-review.ts';
import { projectElsewhere, scheduler } from './policy-thread/scheduler.ts';
import { peersOf } from './peers.ts';
import { mutatingAfter } from './handover.ts';
import { listChanges } from '../values/list-changes.ts';
import { preloadFor } from './preload.ts';
import { outsidePortsOf, type ServerContext, type PolicySource } from './source.ts';

const MAX_REMEMBERED_ROUTES = 2000;
const MIN_CERTIFICATE_MILLISECONDS = 10_000;

export async function fromCluster(context: ServerContext): Promise<PolicySource> {
  const { options, log } = context;
  if (options.plainHttp) refuse('--plain-http needs --policies: an API server calls webhooks only over TLS');
  if (!options.kubeconfig && !options.context && !options.webhookUrl && !usesServiceAccount()) {
    refuse(
      'serve registers webhooks that block writes while it is down, so it does not guess the cluster. ' +
        'Name one with --kubeconfig, --context or --webhook-url, or serve files with --policies',
    );
  }
  if (options.shadow && options.name === 'kyverno') {
    refuse("--shadow with --name kyverno would overwrite Kyverno's own webhook configurations");
  }
  if (options.handover && options.shadow) refuse('--handover enforces, so it does not go with --shadow');
  if (options.handover && options.name <= 'kyverno-s') {
    refuse('--handover needs a --name that sorts after kyverno: the API server calls mutating webhooks in that order');
  }
  if (options.certificateLifetime < MIN_CERTIFICATE_MILLISECONDS) refuse('--certificate-lifetime must be at least 10s');
  const cluster = await Cluster.open({ kubeconfig: options.kubeconfig, context: options.context, follow: true, log });
  try {
    return await start(cluster, context);
  } catch (error) {
    await cluster.close();
    throw error;
  }
}

async function start(cluster: Cluster, context: ServerContext): Promise<PolicySource> {
  const { options, log, registry, metrics } = context;
  const { shadow = false, recordMutations = false, forceFailurePolicyIgnore = false, omitEvents = [] } = options;
  const { exceptionNamespaces = [options.namespace] } = options;
  const globalContext = new GlobalContext(cluster, projectElsewhere);
  const outside = outsidePortsOf(options, (ref) => cluster.read(ref));
  const live = livePorts(cluster, {
    ...outside,
    globalContext: (name, projection) => globalContext.read(name, projection),
  });
  const ports = { ...outside, ...live, globalContextKind: (name: string) => globalContext.kindOf(name), scheduler };
  const serving = new ServingCertificates();
  const { clientCa, trustedCallerNamespaces: trusted } = options;
  const checkCaller = clientCa || trusted.includes('*') ? undefined : await refusingPods(cluster, trusted);
  if (options.tlsCert) await followCertificateFiles(context, (credentials) => serving.offer(credentials));
  const controllers = await startPolicyServer(
    { ...options, shadow, forceFailurePolicyIgnore, omitEvents, exceptionNamespaces },
    { cluster, ports, log, registry, serving, globalContext, countScan: metrics.countScan.bind(metrics) },
  );
  const { set, validator, replicas, kyverno } = controllers;
  metrics.usePolicies(set.value.policies);
  set.onChange(({ policies }, previous) => {
    metrics.usePolicies(policies);
    preloadFor(listChanges(previous.policies, policies).added).catch((error: unknown) =>
      log.error({ err: error }, 'could not load a library that a policy needs'),
    );
  });
  await preloadFor(set.value.policies);
  await serving.keyPair.until(Boolean);

  const enforcement: Enforcement = {
    ports,
    log,
    metrics,
    shadow,
    recordMutations,
    policies: () => set.value,
    bypasses: controllers.bypasses,
    narrowMutations: controllers.narrowMutations,
    beforeAdmitting: controllers.beforeAdmitting,
    afterReview: (review) => {
      context.trace(review);
      controllers.afterReview(review);
    },
  };
  validator.lintLarge = lintLarge;
  const reviewPolicy = async (admission: AdmissionRequest): Promise<ReviewAnswer> => ({
    response: await validator.review(admission),
  });
  const judgePolicy: ReviewHandler = Object.assign(reviewPolicy, {
    unparsed: (body: Buffer) => parseLongReview(body).then(reviewPolicy),
  });
  const handlers = new LRUCache<string, ReviewHandler>({ max: MAX_REMEMBERED_ROUTES });
  return {
    keyPair: serving.keyPair,
    checkCaller,
    register: async (url) => {
      await replicas.join(peersOf(options, url, () => serving.caBundle.value));
      await controllers.trusted.until(Boolean);
    },
    contact: replicas,
    route: (path) => {
      if (path === POLICY_PATH) return judgePolicy;
      const route = handlers.has(path) ? undefined : controllers.findRoute(path);
      if (route) {
        const handler = enforce(enforcement, route.stage, route.only);
        handlers.set(path, kyverno && route.stage === 'mutate' ? mutatingAfter(kyverno, handler) : handler);
      }
      return handlers.get(path);
    },
    resign: controllers.resign,
    stop: () => controllers.stop().then(() => cluster.close()),
  };
}
