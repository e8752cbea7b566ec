import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { outputOf, prepareChart } from '../install/helm.js';
import { runThyra } from '../thyra.js';
import { cloneFor, fixture, kyvernoChart, updateRequestFor } from './kyverno.js';

const HAZARDS = `
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: invalid}
spec: {rules: [{name: r, match: {any: [{resources: {kinds: [Service]}}]}, validate: {message: '{{ nosuch(@) }}', deny: {}}}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: not-default}
spec: {rules: [{name: r, match: {any: [{resources: {kinds: [Pod]}}]}, validate: {pattern: {metadata: {namespace: '!default'}}}}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-budget}
spec:
  rules:
    - name: r
      match: {any: [{resources: {kinds: [Namespace]}}]}
      generate: {apiVersion: policy/v1, kind: PodDisruptionBudget, name: b, namespace: default, data: {spec: {minAvailable: 1}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: counts-volumes}
spec:
  rules:
    - name: r
      match: {any: [{resources: {kinds: [Service]}}]}
      context: [{name: volumes, apiCall: {urlPath: /api/v1/persistentvolumes, jmesPath: length(items)}}]
      validate: {deny: {conditions: [{key: '{{ volumes }}', operator: Equals, value: -1}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: budgets}
rules: [{apiGroups: [policy], resources: [poddisruptionbudgets], verbs: ['*']}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: budgets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: budgets}
subjects:
  - {kind: ServiceAccount, name: kyverno-background-controller, namespace: kyverno}
  - {kind: ServiceAccount, name: kyverno-cleanup-controller, namespace: kyverno}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: short-lived, labels: {cleanup.kyverno.io/ttl: 1d}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: expired, namespace: exceptions, labels: {cleanup.kyverno.io/ttl: '2020-01-01'}}
spec: {exceptions: [{policyName: require-team, ruleNames: [has-team]}], match: {any: [{resources: {kinds: [ConfigMap], names: [x]}}]}}
`;

const core = (kind, name, metadata) => ({ apiVersion: 'v1', kind, metadata: { name, ...metadata } });
let chart, cluster, kyverno, team, source, reader;

const helm = (...args) => chart.helm(...args, '-n', 'kyverno', '--kubeconfig', cluster.kubeconfig);
const preflight = (...flags) => runThyra('preflight', '--kubeconfig', reader, ...flags);

async function findings(...flags) {
  const { code, stdout, stderr } = await preflight('--output-format', 'json', ...flags);
  expect(stderr).toBe('');
  const report = JSON.parse(stdout);
  return { code, ...report, found: report.hazards.map(({ check, subject }) => `${check} ${subject}`).sort() };
}

/** Stores a ConfigMap, and Kyverno's report on it. A row is `[source, policy, rule, result, seconds]`. */
async function reported(name, labels, ...rows) {
  const { metadata } = await cluster.create(core('ConfigMap', name, { labels }));
  const results = rows.map(([origin, policy, rule, result, seconds = Math.ceil(Date.now() / 1000)]) => ({
    source: origin,
    policy,
    rule,
    result,
    timestamp: { seconds, nanos: 0 },
  }));
  const scope = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name, uid: metadata.uid };
  await cluster.create({
    apiVersion: 'wgpolicyk8s.io/v1alpha2',
    kind: 'PolicyReport',
    metadata: { name },
    scope,
    results,
  });
}

/** A kubeconfig that may read everything and write nothing. */
async function readOnlyUser() {
  const rbac = (kind, fields) => ({ ...core(kind, 'reader'), apiVersion: 'rbac.authorization.k8s.io/v1', ...fields });
  await cluster.apply([
    core('ServiceAccount', 'reader'),
    rbac('ClusterRole', { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }] }),
    rbac('ClusterRoleBinding', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', name: 'reader', namespace: 'default' }],
    }),
  ]);
  return cluster.serviceAccountKubeconfig('default', 'reader');
}

beforeAll(async () => {
  [chart, cluster] = await Promise.all([prepareChart(), startControlPlane({ controllers: true })]);
  [kyverno, reader] = await Promise.all([kyvernoChart(cluster.folder), readOnlyUser()]);
  await helm('install', 'kyverno', kyverno, '--create-namespace', '-f', fixture('values.yaml'));
  await eventually(() => cluster.apply(readFileSync(fixture('stored.yaml'), 'utf8')));
  team = await cluster.create(core('Namespace', 'team-a'));
  source = await cluster.get(core('Secret', 'regcred'));
  await cluster.create(cloneFor(team, source));
  const [classic, cel] = [
    ['kyverno', 'require-team', 'has-team'],
    ['KyvernoValidatingPolicy', 'no-debug', ''],
  ];
  await reported('good', { team: 'a' }, [...classic, 'pass'], [...cel, 'pass'], ['trivy', 'CVE-1', '', 'fail']);
  await reported('bad', {}, [...classic, 'fail'], ['kyverno', 'deleted-since', 'r', 'fail']);
  await reported('legacy-one', {}, [...classic, 'skip']);
  await reported(
    'mended-since',
    { team: 'a' },
    [...classic, 'fail', 1_600_000_000],
    ['kyverno', 'mirror', 'prefix-and-append', 'pass'],
  );
});

afterAll(async () => {
  await cluster?.stop();
  chart?.remove();
});

test('CRDs are at risk until they have left the release, and then a clean cluster has no finding', async () => {
  const names = (await cluster.list('apiextensions.k8s.io/v1', 'CustomResourceDefinition')).map(
    ({ metadata }) => metadata.name,
  );
  const { code, hazards } = await findings();
  expect([code, hazards.length]).toEqual([1, 1]);
  for (const name of names.filter((each) => !each.includes('ephemeral'))) expect(hazards[0].problem).toContain(name);

  await outputOf(cluster.kubectl(...hazards[0].remedy.split(';')[0].split(' ').slice(1)));
  await helm('upgrade', 'kyverno', kyverno, '--reuse-values', '--set', 'crds.install=false', '--no-hooks');
  const clean = await preflight();
  expect(clean).toMatchObject({ code: 0, stderr: '' });
  expect(clean.stdout).toMatch(/2 stale, 1 that need the original request.*\nThyra agrees with 4 of 4\n$/);
});

test("the values of the release become values that Thyra's chart takes", async () => {
  const file = join(cluster.folder, 'thyra-values.yaml');
  const { notCarried } = await findings('--write-values', file);
  expect(notCarried.flatMap(({ keys }) => keys)).toContain('metricsConfig.namespaces.exclude');
  expect(load(readFileSync(file, 'utf8')).settings.excludeGroups).toBe('system:nodes,break-glass');
  const objects = loadAll(await helm('template', 'thyra', chart.path, '-f', file, '--set', 'crds.install=false'));
  const { args } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0];
  expect(args).toEqual(
    expect.arrayContaining(['--handover=kyverno', '--exception-namespaces=exceptions', '--background-interval=30m']),
  );
});

test('values that differ from what runs lose exceptions and rights', async () => {
  const file = join(cluster.folder, 'other-values.yaml');
  writeFileSync(file, 'features: {policyExceptions: {enabled: true, namespace: elsewhere}}');
  expect((await findings('--values', file)).found).toEqual([
    'exceptions PolicyException/exceptions/lab',
    'exceptions PolicyException/exceptions/legacy',
    'rights ClusterPolicy/sync-regcred',
  ]);
  expect(await preflight('--values', file, '--write-values', file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('overwrite'),
  });
});

test('each hazard that is planted is found', async () => {
  await cluster.apply(HAZARDS);
  const mutate = { patchStrategicMerge: { metadata: { labels: { a: 'b' } } } };
  const spec = { rules: [{ name: 'label', match: { any: [{ resources: { kinds: ['ResourceQuota'] } }] }, mutate }] };
  const [reviewed] = await Promise.all(
    ['reviewed', 'unreviewed'].map((name) =>
      cluster.create({ apiVersion: 'kyverno.io/v1', kind: 'Policy', metadata: { name, namespace: 'default' }, spec }),
    ),
  );
  const approval = { name: 'thyra-approved', namespace: 'kyverno' };
  const data = { policies: `${reviewed.metadata.uid} 1` };
  await cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: approval, data });
  await cluster.create(updateRequestFor(team));
  await cluster.create(cloneFor({ metadata: { name: 'exceptions', uid: 'of-a-deleted-namespace' } }, source));
  const annotations = {
    'argocd.argoproj.io/tracking-id': 'kyverno:x',
    'argocd.argoproj.io/sync-options': 'Prune=false',
  };
  await cluster.request('PATCH', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/policies.kyverno.io', {
    metadata: { annotations },
  });
  await reported('disputed', {}, ['kyverno', 'require-team', 'has-team', 'pass', 4_000_000_000]);

  const { code, found, hazards, agreement } = await findings();
  expect(code).toBe(1);
  expect(found).toEqual([
    'authors Policy/default/unreviewed',
    'crds CustomResourceDefinition',
    'exceptions PolicyException/exceptions/expired',
    'generated ClusterPolicy/sync-regcred',
    'load ClusterPolicy/invalid',
    'meaning ClusterPolicy/not-default',
    'pending UpdateRequest/sync-regcred',
    'rights ClusterPolicy/add-budget',
    'rights ClusterPolicy/counts-volumes',
    'rights ttl/poddisruptionbudgets.policy',
  ]);
  expect(hazards.find(({ check }) => check === 'generated').problem).toMatch(
    /^Secret\/exceptions\/regcred will no longer/,
  );
  expect(agreement.disagreements).toMatchObject([
    { resource: 'ConfigMap/default/disputed', kyverno: 'pass', thyra: 'fail' },
  ]);

  const subjects = hazards.map(({ subject }) => subject);
  expect((await preflight('--accept', subjects.join())).code).toBe(1);
  expect((await preflight('--accept', [...subjects, 'ClusterPolicy/require-team'].join())).code).toBe(0);
});
