// A stand-in for Kyverno's server, which these tests cannot run. It does by hand what fixtures/stored.yaml says, and each
// of its parts works only while the chart has a Deployment for it. It shares no code with Thyra.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { policyDefinitions } from '../crds.js';
import { program } from '../programs.js';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const MANAGED_BY = 'webhook.kyverno.io/managed-by';

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

/** The folder of Kyverno's chart: the real one if KYVERNO_CHART names it, or else the small one of these tests. */
export async function kyvernoChart(folder) {
  if (process.env.KYVERNO_CHART) return process.env.KYVERNO_CHART;
  const path = join(folder, 'kyverno');
  cpSync(fixture('chart'), path, { recursive: true });
  const definitions = (await policyDefinitions()).filter(({ spec }) => spec.group !== 'openreports.io');
  const unprotected = definitions.map((each) => JSON.stringify({ ...each, metadata: { name: each.metadata.name } }));
  writeFileSync(join(path, 'crds.yaml'), unprotected.map((text) => `---\n${text}\n`).join(''));
  return path;
}

/** The clone of default/regcred that Kyverno makes for a namespace. */
export function cloneFor({ metadata: { name, uid } }, { data }) {
  const origin = { 'policy-name': 'sync-regcred', 'policy-namespace': '', 'rule-name': 'clone', 'trigger-uid': uid };
  const trigger = {
    'trigger-group': '',
    'trigger-version': 'v1',
    'trigger-kind': 'Namespace',
    'trigger-namespace': '',
  };
  const labels = Object.fromEntries(
    Object.entries({ ...origin, ...trigger }).map(([key, value]) => [`generate.kyverno.io/${key}`, value]),
  );
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'regcred', namespace: name, labels }, data };
}

/** The work that Kyverno queues for a namespace. */
export function updateRequestFor({ metadata: { name, uid } }, admissionRequest) {
  const trigger = { apiVersion: 'v1', kind: 'Namespace', name, uid };
  return {
    apiVersion: 'kyverno.io/v2',
    kind: 'UpdateRequest',
    metadata: { generateName: 'ur-', namespace: 'kyverno' },
    spec: {
      requestType: 'generate',
      policy: 'sync-regcred',
      rule: '',
      deleteDownstream: false,
      resource: {},
      ruleContext: [{ rule: 'clone', deleteDownstream: false, trigger }],
      context: { admissionRequestInfo: { admissionRequest } },
    },
  };
}

function mutation({ object: { metadata, data } }) {
  if (metadata.labels?.mirror !== 'yes') return {};
  const patch = [
    { op: 'replace', path: '/data/image', value: `mirror/${data.image}` },
    { op: 'add', path: '/metadata/finalizers/-', value: 'example.com/mirror' },
  ];
  return { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
}

async function validation(cluster, request) {
  const { kind, metadata, data } = request.object;
  if (kind === 'Namespace' && metadata.name.startsWith('team-'))
    await cluster.create(updateRequestFor(request.object, request));
  if (kind !== 'ConfigMap' || metadata.namespace !== 'default' || metadata.name.startsWith('legacy-')) return {};
  const message = data?.debug ? 'no debugging' : !metadata.labels?.team && 'name a team';
  return message ? { allowed: false, status: { message } } : {};
}

/** Gives `step`, which brings Kyverno in line with its Deployments and ConfigMap once, and `stop`. */
export async function startKyverno(cluster) {
  const [key, cert] = ['key', 'crt'].map((ending) => join(cluster.folder, `kyverno.${ending}`));
  const subject = ['-subj', '/CN=kyverno', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
  execFileSync(program('openssl'), ['req', '-x509', ...newKey, '-out', cert, ...subject], { stdio: 'ignore' });
  let registered;
  let isServing = false;
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (message, reply) => {
    const { request, ...review } = await json(message);
    if (!isServing) return reply.writeHead(503).end();
    const verdict = message.url.startsWith('/mutate') ? mutation(request) : await validation(cluster, request);
    const response = { uid: request.uid, allowed: true, ...verdict };
    return reply.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function configuration(type, path, resources, selectors) {
    const webhook = {
      ...selectors,
      name: `${path}.kyverno.svc-fail`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'NoneOnDryRun',
      ...(path === 'mutate' && { reinvocationPolicy: 'IfNeeded' }),
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources, operations: ['CREATE'] }],
      clientConfig: {
        url: `https://127.0.0.1:${server.address().port}/${path}`,
        caBundle: readFileSync(cert, 'base64'),
      },
    };
    const metadata = {
      name: `kyverno-resource-${type.toLowerCase()}-webhook-cfg`,
      labels: { [MANAGED_BY]: 'kyverno' },
    };
    return {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: `${type}WebhookConfiguration`,
      metadata,
      webhooks: [webhook],
    };
  }

  async function admissionStep(isRunning) {
    if (isRunning) {
      const { data } = await cluster.request('GET', '/api/v1/namespaces/kyverno/configmaps/kyverno');
      if (data.webhooks === registered) return;
      isServing = true;
      const selectors = JSON.parse(data.webhooks);
      await cluster.apply(configuration('Mutating', 'mutate', ['configmaps'], selectors));
      await cluster.apply(configuration('Validating', 'validate', ['configmaps', 'namespaces'], selectors));
      registered = data.webhooks;
    } else if (isServing) {
      [isServing, registered] = [false, undefined];
      // Kyverno selects by the label's key alone when it stops.
      for (const type of ['mutating', 'validating']) {
        await cluster.request('DELETE', `${ADMISSION}/${type}webhookconfigurations?labelSelector=${MANAGED_BY}`);
      }
    }
  }

  async function backgroundStep() {
    const source = await cluster.request('GET', '/api/v1/namespaces/default/secrets/regcred');
    for (const request of await cluster.list('kyverno.io/v2', 'UpdateRequest', { labelSelector: '!thyra/work' })) {
      const { name } = request.spec.ruleContext[0].trigger;
      const namespace = await cluster.request('GET', `/api/v1/namespaces/${name}`);
      await cluster.apply(cloneFor(namespace, source));
      await cluster.delete(request);
    }
    for (const clone of await cluster.list('v1', 'Secret', { labelSelector: 'generate.kyverno.io/policy-name' })) {
      if (clone.data.token !== source.data.token) await cluster.patch(clone, { data: source.data });
    }
  }

  return {
    async step(deployments) {
      const runs = (part) => deployments.some(({ metadata }) => metadata.name === `kyverno-${part}-controller`);
      await admissionStep(runs('admission'));
      // What is not there yet, such as the namespace of a request in flight, is tried again at the next step.
      if (runs('background')) await backgroundStep().catch((error) => error.status === 404 || Promise.reject(error));
    },
    stop: () => server.close().closeAllConnections(),
  };
}
