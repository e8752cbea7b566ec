// There is no kubelet, so the test stands for it: it starts the Deployment's command under the Deployment's account.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { temporaryFolder } from '../child.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { runThyra, startThyra } from '../thyra.js';
import { outputOf, prepareChart } from './helm.js';

const POLICIES = `
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: require-team}
spec:
  rules:
    - name: has-team
      match: {any: [{resources: {kinds: [ConfigMap], namespaces: [default]}}]}
      validate: {failureAction: Enforce, message: name a team, pattern: {metadata: {labels: {team: '?*'}}}}
    - name: sees-roles
      match: {any: [{resources: {kinds: [ClusterRole, ClusterRoleBinding], operations: [DELETE]}}]}
      validate: {failureAction: Enforce, deny: {conditions: [{key: '{{ request.name }}', operator: Equals, value: kept}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-quota}
spec:
  rules:
    - name: quota
      match: {any: [{resources: {kinds: [Namespace], names: [shop]}}]}
      generate:
        apiVersion: v1
        kind: ResourceQuota
        name: pods
        namespace: '{{ request.object.metadata.name }}'
        synchronize: true
        data: {spec: {hard: {pods: '5'}}}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: made-native}
spec:
  validationActions: [Deny]
  autogen: {validatingAdmissionPolicy: {enabled: true}}
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [services], operations: [CREATE]}]}
  validations: [{expression: "object.spec.type != 'NodePort'"}]
`;

const folder = temporaryFolder('audit');
const auditLog = join(folder.path, 'audit.log');
const servers = [];
let chart;
let cluster;

const helm = (...args) => chart.helm(...args, '--kubeconfig', cluster.kubeconfig);
const core = (kind, name, metadata) => ({ apiVersion: 'v1', kind, metadata: { name, ...metadata } });
const admitUnlabelled = () => cluster.create(core('ConfigMap', 'unlabelled'), { dryRun: 'All' });
const untilDenied = () => eventually(() => expect(admitUnlabelled()).rejects.toThrow('name a team'));
const policyNames = async () => (await cluster.list('kyverno.io/v1', 'ClusterPolicy')).map((it) => it.metadata.name);
const deploymentOf = (name) => cluster.get({ ...core('Deployment', name, { namespace: name }), apiVersion: 'apps/v1' });

async function webhookNames() {
  const kinds = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
  const lists = await Promise.all(kinds.map((kind) => cluster.list('admissionregistration.k8s.io/v1', kind)));
  return lists.flat().map(({ metadata }) => metadata.name);
}

async function runDeployment(name) {
  const { serviceAccountName, containers } = (await deploymentOf(name)).spec.template.spec;
  const kubeconfig = await cluster.serviceAccountKubeconfig(name, serviceAccountName);
  // Later flags win, so these keep the server on loopback.
  const flags = containers[0].args.slice(1).filter((flag) => !flag.startsWith('--listen='));
  flags.push('--probe-listen=127.0.0.1:0');
  servers.push(await startThyra(cluster, { name, namespace: name, kubeconfig, flags, byService: true }));
  return servers.at(-1);
}

/** What the API server refused to the accounts of a namespace, by its own record. */
function forbidden(namespace) {
  const events = readFileSync(auditLog, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .filter(({ user }) => user.username.startsWith(`system:serviceaccount:${namespace}:`));
  expect(events.length).toBeGreaterThan(0);
  return events.filter((event) => event.responseStatus?.code === 403).map((event) => event.responseStatus.message);
}

async function may(account, verb, resource, ...more) {
  const { stdout } = await cluster.kubectl(
    'auth',
    'can-i',
    verb,
    resource,
    `--as=system:serviceaccount:${account}`,
    ...more,
  );
  return { yes: true, no: false }[stdout.trim()];
}

beforeAll(async () => {
  const policy = join(folder.path, 'policy.json');
  const rules = [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }];
  writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  const apiServerFlags = [`--audit-policy-file=${policy}`, `--audit-log-path=${auditLog}`];
  // OpenShift turns this plugin on.
  apiServerFlags.push('--enable-admission-plugins=OwnerReferencesPermissionEnforcement');
  [chart, cluster] = await Promise.all([prepareChart(), startControlPlane({ controllers: true, apiServerFlags })]);
});

beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(servers.at(-1)?.log().slice(-3000))));

afterAll(async () => {
  await Promise.all(servers.map((server) => server.stop()));
  await cluster?.stop();
  chart?.remove();
  folder.remove();
});

test('under the rights that the chart gives, it enforces, reports, generates and cleans up', async () => {
  const cleanupRules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'delete'] }];
  const on = { enabled: true };
  const values = JSON.stringify({ rbac: { cleanupRules }, autoscaling: on, networkPolicy: on, flowSchema: on });
  // Another tool has installed the CRDs of one report API.
  const definitions = loadAll(await outputOf(runThyra('install', '--crds-only')));
  await cluster.apply(definitions.filter(({ spec }) => spec.group === 'openreports.io'));
  await helm('install', 'thyra', chart.path, '-n', 'thyra', '--create-namespace', '--set-json', values);
  await runDeployment('thyra');
  await cluster.create(core('ConfigMap', 'earlier'));
  await cluster.apply(POLICIES);
  await outputOf(cluster.kubectl('wait', '--for=condition=Ready', 'clusterpolicy', '--all', '--timeout=60s'));
  await untilDenied();

  await cluster.create(core('Namespace', 'shop'));
  const expiring = await cluster.create(
    core('ConfigMap', 'expiring', { namespace: 'shop', labels: { 'cleanup.kyverno.io/ttl': '1s' } }),
  );
  await eventually(async () => {
    const reports = await cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport');
    expect(reports.find(({ scope }) => scope.name === 'earlier')?.summary.fail).toBe(1);
    expect(await cluster.get(core('ResourceQuota', 'pods', { namespace: 'shop' }))).toBeDefined();
    const bindings = await cluster.list('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding');
    expect(bindings.map(({ spec }) => spec.policyName).sort()).toEqual([
      'thyra-keep-crds',
      'thyra-keep-crds-copy',
      'vpol-made-native',
    ]);
    expect(await cluster.get(expiring)).toBeUndefined();
    expect((await cluster.list('v1', 'Event')).map(({ reason }) => reason)).toContain('PolicyViolation');
  });
  expect(forbidden('thyra')).toEqual([]);
});

test('its Pod meets the restricted Pod Security Standard', async () => {
  await cluster.patch(core('Namespace', 'thyra'), {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
  const { spec } = (await deploymentOf('thyra')).spec.template;
  const admit = (podSpec) =>
    cluster.create({ ...core('Pod', 'p', { namespace: 'thyra' }), spec: podSpec }, { dryRun: 'All' });
  await eventually(() => expect(admit({ ...spec, securityContext: {} })).rejects.toThrow('PodSecurity'));
  await admit(spec);
});

test("it may look up the Node of a Pod's binding", async () => {
  expect(await may('thyra:thyra', 'get', 'nodes')).toBe(true);
});

test("it lacks the rights that it does not need, and takes in roles written for Kyverno's", async () => {
  expect(await may('thyra:thyra', 'get', 'secrets', '-n', 'default')).toBe(false);
  expect(await may('thyra:thyra', 'update', 'validatingwebhookconfigurations/other')).toBe(false);
  expect(await may('thyra:thyra', 'update', 'clusterpolicies')).toBe(false);
  expect(await may('thyra:thyra-cleanup-controller', 'delete', 'networkpolicies')).toBe(false);
  await cluster.create({
    ...core('ClusterRole', 'secrets', { labels: { 'rbac.kyverno.io/aggregate-to-background-controller': 'true' } }),
    apiVersion: 'rbac.authorization.k8s.io/v1',
    rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }],
  });
  await eventually(async () => expect(await may('thyra:thyra', 'get', 'secrets', '-n', 'default')).toBe(true));
});

test('in an outage, deleting the owner lets writes through, and an upgrade brings enforcement back', async () => {
  await servers[0].kill();
  await expect(admitUnlabelled()).rejects.toThrow('failed calling webhook');
  await outputOf(cluster.kubectl('delete', 'validatingwebhookconfiguration', 'thyra-webhooks'));
  await eventually(admitUnlabelled);
  await servers[0].start({ wait: false });
  await helm('upgrade', 'thyra', chart.path, '-n', 'thyra', '--reuse-values');
  await untilDenied();
});

test('uninstalling with the server down removes the webhooks, and keeps the CRDs and policies', async () => {
  await servers[0].kill();
  // The policy matches ClusterRoles, so their deletion can be refused until the webhooks are collected.
  await helm('uninstall', 'thyra', '-n', 'thyra').catch((error) => expect(error.message).toContain('failed'));
  await eventually(async () => expect(await webhookNames()).toEqual([]));
  await eventually(admitUnlabelled);
  expect(await policyNames()).toEqual(['add-quota', 'require-team']);
});

test('piping `thyra install` to `kubectl delete` loses no policy, however often it is done', async () => {
  const file = join(folder.path, 'install.yaml');
  writeFileSync(file, await outputOf(runThyra('install', '--no-report-crds')));
  await outputOf(cluster.kubectl('label', 'namespace', 'thyra', 'thyra/guard=true'));
  for (let run = 0; run < 2; run++) {
    const { stderr } = await cluster.kubectl('delete', '--ignore-not-found', '--wait=false', '-f', file);
    expect(stderr).toContain('thyra/allow-deletion=true');
  }
  expect(await policyNames()).toEqual(['add-quota', 'require-team']);
  expect((await cluster.get(core('Namespace', 'thyra'))).status.phase).toBe('Active');

  const definition = ['crd', 'cleanuppolicies.kyverno.io'];
  await outputOf(cluster.kubectl('annotate', ...definition, 'thyra/allow-deletion=true'));
  await outputOf(cluster.kubectl('delete', ...definition));
});

test('`thyra install --shadow` runs under its own rights, blocks nothing, and goes by its label', async () => {
  const file = join(folder.path, 'shadow.yaml');
  writeFileSync(file, await outputOf(runThyra('install', '--shadow', '--name=trial', '--namespace=trial')));
  await outputOf(cluster.kubectl('apply', '-f', file));
  const server = await runDeployment('trial');
  await eventually(async () => {
    await admitUnlabelled();
    expect(server.log()).toContain('would have denied');
  });
  expect(forbidden('trial')).toEqual([]);
  expect(await may('trial:trial', 'create', 'policyreports')).toBe(false);

  const kinds = 'validatingwebhookconfiguration,deploy,svc,pdb,sa,role,rolebinding,clusterrole,clusterrolebinding';
  const selector = 'app.kubernetes.io/name=thyra,app.kubernetes.io/instance=trial';
  await outputOf(cluster.kubectl('delete', kinds, '-n', 'trial', '-l', selector));
  await eventually(async () => expect(await webhookNames()).toEqual([]));
  const { stdout } = await cluster.kubectl('get', '-f', file, '--ignore-not-found', '-o', 'name');
  expect(stdout.trim()).toBe('namespace/trial');
});

test("a release named kyverno takes over another release's CRDs, and enforces the stored policies", async () => {
  await helm('install', 'kyverno', chart.path, '-n', 'kyverno', '--create-namespace', '--take-ownership');
  await runDeployment('kyverno');
  await untilDenied();
  expect(forbidden('kyverno')).toEqual([]);
});
