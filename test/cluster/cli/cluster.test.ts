import { spawnSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseYaml } from '../../../src/values/yaml.ts';
import { denyIf, noLatest, pod, policy, THYRA, workspace } from '../../cli/workspace.ts';
import { startControlPlane } from '../control-plane.js';
import { program } from '../programs.js';
import { installCrds } from '../thyra.js';
import { yamlTexts } from './yaml-texts.js';

let plane;

beforeAll(async () => {
  plane = await startControlPlane();
  await plane.apply([
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { tier: 'prod' } } },
    pod('bad', 'a:latest', { namespace: 'shop' }),
    pod('good', 'a:1', { namespace: 'shop' }),
    pod('elsewhere', 'a:latest', { namespace: 'default' }),
  ]);
});
afterAll(() => plane?.stop());

const files = {
  'all.yaml': policy('pinned', noLatest()),
  'prod.yaml': policy('pinned', noLatest(), { namespaceSelector: { matchLabels: { tier: 'prod' } } }),
  'quota.yaml': policy('quota', {
    context: [
      {
        name: 'pods',
        apiCall: { urlPath: '/api/v1/namespaces/{{ request.namespace }}/pods', jmesPath: 'length(items)' },
      },
    ],
    ...denyIf('{{ pods }}', 'Equals', 2),
  }),
  'new.yaml': pod('new', 'a:1', { namespace: 'shop' }),
};

test.each([
  ['all.yaml', ['elsewhere fail', 'bad fail', 'good pass']],
  ['all.yaml -n default', ['elsewhere fail']],
  ['all.yaml -r bad', ['bad fail']],
  ['prod.yaml', ['bad fail', 'good pass']],
  ['quota.yaml -r new.yaml', ['new fail']],
])('apply %s --cluster', (line, rows) => {
  const { status, stdout } = workspace(files).run(
    `apply ${line} --cluster --kubeconfig ${plane.kubeconfig} --output-format json`,
  );
  expect(JSON.parse(stdout).results.map(({ resources, result }) => `${resources[0].name} ${result}`)).toEqual(rows);
  expect(status).toBe(1);
});

test('a name that the cluster lacks is an error', () => {
  const { status, stderr } = workspace(files).run(`apply all.yaml -r gone --cluster --kubeconfig ${plane.kubeconfig}`);
  expect([status, stderr]).toEqual([2, expect.stringContaining('gone: neither a file nor a resource')]);
});

test('diff --cluster lists what a wider policy would block', () => {
  const { stdout } = workspace(files).run(`diff prod.yaml all.yaml --cluster --kubeconfig ${plane.kubeconfig}`);
  expect(stdout).toMatch(
    /^namespace default\n  Pod\/elsewhere\n    newly blocked: default\/Pod\/elsewhere\n.*\n3 resources: 1 newly blocked\n$/,
  );
});

test('YAML is read as kubectl reads it, and refused where kubectl refuses it', () => {
  const texts = yamlTexts(Number(process.env.THYRA_SEED ?? 1), 500).map(
    (body, at) => `apiVersion: a.example/v1\nkind: A\nmetadata:\n  name: t${at}\n${body}`,
  );
  const { folder } = workspace(Object.fromEntries(texts.map((text, at) => [`${at}.yaml`, text])));
  const args = ['--kubeconfig', plane.kubeconfig, 'label', '--local', '-f', folder, 'a=b', '-o', 'jsonpath={@}{"\\n"}'];
  const { stdout } = spawnSync(program('kubectl'), args, { encoding: 'utf8', maxBuffer: 2 ** 26 });
  const printed = stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const theirs = new Map(printed.map((value) => [value.metadata.name, { ...value, metadata: null }]));
  expect(theirs.size).toBeGreaterThan(texts.length / 2);
  expect(theirs.size).toBeLessThan(texts.length);
  for (const [at, text] of texts.entries()) {
    let ours;
    try {
      ours = JSON.parse(JSON.stringify({ ...parseYaml(text), metadata: null }));
    } catch {
      ours = undefined;
    }
    expect.soft(ours, text).toEqual(theirs.get(`t${at}`));
  }
});

describe('with an engine installed', () => {
  const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  const exception = (name, within) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name, namespace: within },
    spec: {
      exceptions: [{ policyName: 'pinned', ruleNames: ['*'] }],
      match: { any: [{ resources: { names: [name] } }] },
    },
  });
  const workload = (kind, metadata, container) => ({
    apiVersion: 'apps/v1',
    kind,
    metadata,
    spec: {
      selector: { matchLabels: { a: 'b' } },
      template: {
        metadata: { labels: { a: 'b' } },
        spec: { containers: [{ name: 'app', image: 'a:latest', ...container }] },
      },
    },
  });
  const ownedBy = (kind, name) => ({
    namespace: 'team',
    ownerReferences: [{ apiVersion: 'apps/v1', kind, name, uid: '1', controller: true }],
  });
  const run = (line) => workspace(files).run(`${line} --cluster --kubeconfig ${plane.kubeconfig}`);

  beforeAll(async () => {
    await installCrds(plane);
    const args = ['serve', '--name=door', '--namespace=guard', '--exception-namespaces=waivers'];
    await plane.apply([
      ...['guard', 'waivers', 'team', 'lab'].map(namespace),
      workload(
        'Deployment',
        { name: 'door', namespace: 'guard', labels: { 'app.kubernetes.io/name': 'thyra' } },
        { args },
      ),
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'door', namespace: 'guard' },
        data: { matchConditions: JSON.stringify([{ name: 'no-lab', expression: "request.namespace != 'lab'" }]) },
      },
      pod('experiment', 'a:latest', { namespace: 'lab' }),
      policy('pinned', noLatest('Audit')),
      exception('bad', 'waivers'),
      exception('elsewhere', 'guard'),
      workload('Deployment', { name: 'web', namespace: 'team' }),
      workload('ReplicaSet', { name: 'web-1', ...ownedBy('Deployment', 'web') }),
      pod('web-1-a', 'a:latest', ownedBy('ReplicaSet', 'web-1')),
      pod('web-1-b', 'a:latest', ownedBy('ReplicaSet', 'web-1')),
    ]);
  });

  test("apply uses the cluster's policies, the exceptions that count, and its settings", () => {
    const rows = JSON.parse(run('apply --output-format json').stdout).results;
    expect(rows.map(({ resources, result }) => `${resources[0].name} ${result}`).sort()).toEqual([
      'bad skip',
      'elsewhere fail',
      'good pass',
      'web fail',
      'web-1-a fail',
      'web-1-b fail',
    ]);
  });

  test('apply judges a ReplicaSet only by a rule that names its kind', () => {
    const folder = workspace({
      ...files,
      'sets.yaml': policy('sets', { validate: { deny: {} } }, { kinds: ['ReplicaSet'] }),
    });
    const line = `apply all.yaml sets.yaml -r web-1 --cluster --kubeconfig ${plane.kubeconfig} --output-format json`;
    expect(JSON.parse(folder.run(line).stdout).results).toMatchObject([{ policy: 'sets', result: 'fail' }]);
  });

  test('migrate takes the plural of a custom kind from the cluster', async () => {
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    await plane.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'mice.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Mouse', plural: 'mice' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    });
    const rule = { validate: { pattern: { spec: { buttons: '>1' } } } };
    const folder = workspace({ 'p.yaml': policy('buttons', rule, { kinds: ['Mouse'] }) });
    expect(folder.run('migrate p.yaml').stderr).toContain('whose plural name is not known');
    const { status, stdout } = folder.run(`migrate p.yaml --cluster --kubeconfig ${plane.kubeconfig}`);
    const { resourceRules } = parseYaml(stdout).spec.matchConstraints;
    expect([status, resourceRules]).toMatchObject([0, [{ apiGroups: ['example.com'], resources: ['mice'] }]]);
  });

  test('diff lays a file over the stored policies, and groups by namespace and workload', () => {
    const headings = run('diff all.yaml')
      .stdout.split('\n')
      .filter((line) => /^ {0,4}\S/.test(line));
    expect(headings).toEqual([
      'namespace default',
      '  Pod/elsewhere',
      '    newly blocked: default/Pod/elsewhere',
      'namespace team',
      '  Deployment/web',
      '    newly blocked: team/Pod/web-1-a and 1 more',
      '    newly blocked: team/Deployment/web',
      '6 resources: 4 newly blocked',
    ]);
  });

  test.each([
    ['all.yaml', 'all.yaml'],
    ['--remove-color', 'resources/default_Pod_elsewhere'],
  ])('SARIF of apply %s has a path for every result', (policies, uri) => {
    const [{ results }] = JSON.parse(run(`apply ${policies} -n default --output-format sarif`).stdout).runs;
    expect(results.map(({ locations }) => locations[0].physicalLocation.artifactLocation.uri)).toEqual([uri]);
  });
});

describe('charts and kustomizations', () => {
  const TEMPLATE = `apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Namespace }}-web
spec:
  containers:
  {{- range .Values.images }}
  - name: app
    image: {{ . }}
  {{- end }}
`;
  const repository = {
    'p.yaml': policy('pinned', noLatest(), { namespaces: ['shop'] }),
    'deploy/site/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
    'deploy/site/values.yaml': { images: ['a:1'] },
    'deploy/site/templates/pod.yaml': TEMPLATE,
    'latest.yaml': { images: ['a:latest'] },
    'apps/base/kustomization.yaml': { resources: ['pod.yaml'] },
    'apps/base/pod.yaml': pod('web', 'a:1'),
    'apps/prod/kustomization.yaml': {
      resources: ['../base'],
      namespace: 'shop',
      images: [{ name: 'a', newTag: 'latest' }],
    },
    'rules/base/kustomization.yaml': { resources: ['p.yaml'] },
    'rules/base/p.yaml': policy('pinned', { validate: { pattern: noLatest().validate.pattern } }),
    'rules/prod/kustomization.yaml': { resources: ['../base'], patches: [{ path: 'patch.yaml' }] },
    'rules/prod/patch.yaml': { ...policy('pinned', {}), spec: { validationFailureAction: 'Enforce' } },
  };
  /** Runs with only these programs on the PATH. */
  const runWith = (programs, line) => {
    const { folder, path } = workspace({ ...repository, 'bin/.keep': '' });
    for (const name of programs) symlinkSync(program(name), path(`bin/${name}`));
    const env = { PATH: path('bin'), HOME: folder, KUBECONFIG: plane.kubeconfig };
    return spawnSync(process.execPath, [THYRA, ...line.split(' ')], { cwd: folder, env, encoding: 'utf8' });
  };

  test('a chart is rendered with its values and namespace, and a finding points into its template', () => {
    expect(runWith(['helm'], 'apply p.yaml -r deploy -n shop').stdout).toContain('pass: 1, fail: 0');
    const { status, stdout } = runWith(['helm'], 'apply p.yaml -r deploy/site -n shop --helm-values latest.yaml');
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/shop\/Pod\/shop-web[^]*deploy\/site\/templates\/pod.yaml:9:5/),
    ]);
  });

  test.each(['kustomize', 'kubectl'])('%s renders an overlay, and its base is not judged apart', (name) => {
    const { status, stdout } = runWith([name], 'apply rules -r apps --audit-warn');
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/apps\/prod\/kustomization.yaml:1[^]*pass: 0, fail: 1/),
    ]);
  });

  test('lint reads the rendered overlay, and refuses its patch alone', () => {
    expect(runWith(['kustomize'], 'lint rules/prod')).toMatchObject({
      status: 0,
      stderr: expect.stringContaining('1 policy'),
    });
    expect(runWith([], 'apply rules/prod/patch.yaml -r apps/base')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Kustomize patch'),
    });
  });

  test('a missing program is named', () => {
    const { status, stderr } = runWith([], 'apply rules/prod -r deploy');
    expect([status, stderr]).toEqual([
      2,
      expect.stringMatching(/kustomize or kubectl is not on the PATH[^]*helm is not on the PATH/),
    ]);
  });
});
