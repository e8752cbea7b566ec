// Runs the image's files as the chart's Deployment says, and has a real Prometheus scrape them.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { freePort, startChild, toFlags } from '../child.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { program } from '../programs.js';
import { installCrds } from '../thyra.js';
import { prepareChart } from './helm.js';
import { prepareContainer } from './sandbox.js';

const JOB = 'thyra-svc-metrics';
const ON_CONFIG_MAPS = `{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}], objectSelector: {matchLabels: {trial: 'yes'}}}`;
const TRIALS = `{any: [{resources: {kinds: [ConfigMap], selector: {matchLabels: {trial: 'yes'}}}}]}`;

// No webhook is there yet to refuse the last of these.
const POLICIES = `
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: no-debug}
spec: {validationActions: [Deny], matchConstraints: ${ON_CONFIG_MAPS}, validations: [{expression: '!has(object.data)', message: no data}]}
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: quota}
spec:
  matchConstraints: ${ON_CONFIG_MAPS}
  generate:
    - expression: "generator.Apply('default', [dyn({'apiVersion': dyn('v1'), 'kind': dyn('LimitRange'), 'metadata': dyn({'name': 'made'})})])"
---
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata: {name: sweep}
spec: {schedule: '@every 1s', matchConstraints: ${ON_CONFIG_MAPS.replace('trial', 'deleting')}}
---
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata: {name: sweep}
spec: {schedule: '@every 1s', match: ${TRIALS.replace('trial', 'cleanup')}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: broken}
spec: {failurePolicy: Ignore, rules: [{name: r, match: ${TRIALS}, validate: {deny: {conditions: [{key: '{{ nosuch(@) }}', operator: Equals, value: 1}]}}}]}
`;

let chart, cluster, container, server, prometheus, objects, ports;

const configMap = (labels, data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { generateName: 'trial-', labels },
  data,
});
const find = (kind, name = 'thyra') => objects.find((each) => each.kind === kind && each.metadata.name === name);

async function ask(path, parameters) {
  const response = await (
    await fetch(`http://127.0.0.1:${ports.prometheus}/api/v1/${path}?${new URLSearchParams(parameters)}`)
  ).json();
  if (response.status !== 'success') throw new Error(`${response.error}: ${parameters.query}`);
  return response.data;
}
const query = async (expression) => (await ask('query', { query: expression })).result;
const raised = async () => (await ask('alerts')).alerts.map(({ labels }) => labels.alertname);

function startPrometheus() {
  const [rules, settings] = ['rules.yaml', 'prometheus.yaml'].map((name) => join(cluster.folder, name));
  writeFileSync(rules, JSON.stringify(find('PrometheusRule').spec));
  const scrape = { job_name: JOB, static_configs: [{ targets: [`127.0.0.1:${ports.metrics}`] }] };
  const global = { scrape_interval: '1s', evaluation_interval: '1s' };
  writeFileSync(settings, JSON.stringify({ global, rule_files: [rules], scrape_configs: [scrape] }));
  const flags = {
    'config.file': settings,
    'storage.tsdb.path': join(cluster.folder, 'tsdb'),
    'web.listen-address': `127.0.0.1:${ports.prometheus}`,
  };
  return startChild(program('prometheus'), toFlags(flags));
}

beforeAll(async () => {
  ports = { webhook: await freePort(), metrics: await freePort(), prometheus: await freePort() };
  [chart, cluster] = await Promise.all([
    prepareChart(),
    startControlPlane({ controllers: true, prepare: installCrds }),
  ]);
  const values = {
    crds: { install: false },
    // The sandbox shares this machine's network, so it listens on loopback.
    extraArgs: [`--listen=127.0.0.1:${ports.webhook}`, `--probe-listen=127.0.0.1:${ports.metrics}`],
    rbac: { cleanupRules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'delete'] }] },
    prometheusRule: { enabled: true },
    grafana: { enabled: true },
  };
  objects = loadAll(
    await chart.helm('template', 'thyra', chart.path, '-n', 'thyra', '--set-json', JSON.stringify(values)),
  ).filter(Boolean);
  await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'thyra' } });
  await cluster.apply(objects.filter(({ kind }) => kind !== 'PrometheusRule'));
  await cluster.apply(POLICIES);
  container = await prepareContainer(cluster, find('Deployment'));
  server = container.run();
  prometheus = startPrometheus();
  cluster.routeService({ name: 'thyra-svc', namespace: 'thyra' }, ports.webhook);
  const { path } = find('Deployment').spec.template.spec.containers[0].readinessProbe.httpGet;
  await server.until(async () => (await fetch(`http://127.0.0.1:${ports.metrics}${path}`)).ok);
});

beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(server.log().slice(-3000))));

afterAll(async () => {
  await Promise.all([server?.kill(), prometheus?.kill()]);
  await cluster?.stop();
  chart?.remove();
});

test('the image denies a violation, as a user that can write only to /tmp', async () => {
  await eventually(() => expect(cluster.create(configMap({ trial: 'yes' }, { a: 'b' }))).rejects.toThrow('no data'));
  const probe = `const writes = (folder) => { try { fs.writeFileSync(folder + '/x', ''); return true } catch { return false } };
    JSON.stringify([process.getuid(), ...['', '/app', '/tmp'].map(writes)])`;
  expect(JSON.parse((await container.run(['/usr/local/bin/node', '-p', probe]).exited).stdout)).toEqual([
    65532,
    false,
    false,
    true,
  ]);
});

test('the image holds what the server loads on first use, and no tools', async () => {
  const lazy = [
    '@aws-sdk/credential-provider-node',
    'google-auth-library',
    '@azure/msal-node',
    '@sigstore/tuf',
    '@opentelemetry/exporter-trace-otlp-http',
    '@kubernetes/client-node',
  ];
  const loading = await container.run([
    '/usr/local/bin/node',
    '-e',
    `for (const name of ${JSON.stringify(lazy)}) require(name)`,
  ]).exited;
  expect(loading).toMatchObject({ code: 0, stderr: '' });
  for (const path of ['node_modules/z3-solver', 'node_modules/typescript', 'dist/types', 'dist/index.js']) {
    expect(existsSync(join(container.files, path))).toBe(false);
  }
});

test("every query of the dashboard finds data, and so do those of Kyverno's metrics that are not about reviews", async () => {
  for (const label of [{ trial: 'yes' }, { cleanup: 'yes' }, { deleting: 'yes' }, { 'cleanup.kyverno.io/ttl': '1s' }]) {
    await cluster.create(configMap(label));
  }
  const { panels } = JSON.parse(find('ConfigMap', 'thyra-dashboard').data['thyra.json']);
  const expressions = [
    ...panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr.replaceAll('$job', JOB).replaceAll('$__rate_interval', '1m')),
    ),
    'kyverno_validating_policy_results_total{policy_validation_mode="Deny", result="fail"}',
    'kyverno_generating_policy_results_total{policy_name="quota", result="pass"}',
    'kyverno_generating_policy_execution_duration_seconds_count',
    'kyverno_policy_changes_total{policy_change_type="created", policy_type="cluster"}',
    'kyverno_cleanup_controller_deletedobjects_total{policy_name="sweep", resource_kind="ConfigMap"}',
    'kyverno_deleting_controller_deletedobjects_total{policy_name="sweep", resource="configmaps"}',
    'kyverno_ttl_controller_deletedobjects_total{resource_resource="configmaps"}',
  ];
  await eventually(async () => {
    await cluster.create(configMap({ trial: 'yes' }), { dryRun: 'All' });
    await exchange(`https://127.0.0.1:${ports.webhook}/no-such-route`, {
      method: 'POST',
      rejectUnauthorized: false,
      agent: false,
    });
    const results = await Promise.all(expressions.map(query));
    expect(expressions.filter((_, at) => results[at].length === 0)).toEqual([]);
  });
});

test('every alert reads series that exist, and those for an invalid policy and an outage are raised', async () => {
  const { rules } = find('PrometheusRule').spec.groups[0];
  const selectors = rules.flatMap(({ expr }) => expr.match(/\w+\{.*?\}/g));
  const results = await Promise.all(selectors.map(query));
  expect(selectors.filter((_, at) => results[at].length === 0)).toEqual([]);
  const { groups } = await ask('rules');
  expect(groups[0].rules.map(({ health }) => health)).toEqual(rules.map(() => 'ok'));

  await eventually(async () => expect(await raised()).toContain('ThyraPolicyInvalid'));
  await eventually(async () => expect(await raised()).not.toContain('ThyraDown'));
  await server.kill();
  await eventually(async () => expect(await raised()).toContain('ThyraDown'));
});
