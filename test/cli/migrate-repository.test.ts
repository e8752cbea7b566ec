import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { applyPatch } from '../../src/values/json/patch.ts';
import { parseYaml, parseYamlDocuments } from '../../src/values/yaml.ts';
import { addLabel, denyIf, noLatest, pod, policy, toText, workspace } from './workspace.ts';

const suite = (fields) => ({
  apiVersion: 'cli.kyverno.io/v1alpha1',
  kind: 'Test',
  metadata: { name: 'suite' },
  policies: ['../policy.yaml'],
  resources: ['resources.yaml'],
  ...fields,
});
const row = (name, rule, result, resource, more) => ({ policy: name, rule, result, resources: [resource], ...more });
const onConfigMaps = (name, rule) => policy(name, rule, { kinds: ['ConfigMap'] });
const configMap = (name, metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata } });
const exception = (policyName, fields) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: 'allow', namespace: 'ops' },
  spec: {
    exceptions: [{ policyName, ruleNames: ['*'] }],
    match: { any: [{ resources: { names: ['legacy'] } }] },
    ...fields,
  },
});

const COMMENTED = `# Owned by the platform team.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: labels # the dashboards use this name
  annotations:
    description: >-
      Two lines
      of text.
spec:
  rules:
    # Billing needs an owner.
    - name: owner
      match:
        any:
          - resources:
              kinds: [ConfigMap] # not Secrets
      validate:
        pattern: { metadata: { labels: { owner: '?*' } } }
    # Paging needs a tier.
    - name: tier
      match: { any: [{ resources: { kinds: [ConfigMap] } }] }
      validate:
        pattern: { metadata: { labels: { tier: 'on' } } }
---
# Not a policy.
apiVersion: v1
kind:   ConfigMap
metadata: { name: settings }
`;

test('the layout, the comments, and whatever is not converted come along, with a summary and a map', () => {
  const byRole = toText(policy('by-role', { exclude: { any: [{ clusterRoles: ['admin'] }] }, validate: { deny: {} } }));
  const untouched = {
    'README.md': '# Policies\n',
    'team/by-role.yaml': byRole,
    'chart/templates/policy.yaml': 'kind: {{ .Values.kind }}\n',
  };
  const { run, read } = workspace({
    ...Object.fromEntries(Object.entries(untouched).map(([file, text]) => [`old/${file}`, text])),
    'old/team/labels.yaml': COMMENTED.replaceAll('\n', '\r\n'),
    'old/exceptions/allow.yaml': exception('labels'),
  });
  const { status, stdout, stderr } = run('migrate old -o new');
  expect([status, stderr]).toEqual([1, expect.stringContaining('Thyra still runs the classic policy')]);
  for (const [file, text] of Object.entries(untouched)) expect(read(`new/${file}`)).toBe(text);

  expect(read('new/team/labels.yaml')).not.toMatch(/[^\r]\n/);
  const [owner, tier, other] = read('new/team/labels.yaml').replaceAll('\r', '').split('---\n');
  expect(owner).toMatch(/^# Owned by the platform team\.\n.*name: labels-owner # the dashboards.*# Billing/s);
  expect(owner).toContain('>-\n      Two lines\n      of text.\n');
  expect(owner).toContain('# not Secrets\n  matchConstraints:');
  expect([tier.includes('# Paging'), tier.includes('# Billing')]).toEqual([true, false]);
  expect(other).toBe(COMMENTED.split('---\n')[1]);

  const exceptions = parseYamlDocuments(read('new/exceptions/allow.yaml'));
  expect(exceptions.map(({ spec }) => spec.policyRefs[0].name)).toEqual(['labels-owner', 'labels-tier']);
  expect(read('new/migrated-names.csv')).toContain(
    'ClusterPolicy,,labels,tier,ValidatingPolicy,labels-tier,team/labels.yaml',
  );
  expect(stdout).toMatch(/^# Migrate.*\| `labels` \| ValidatingPolicy `labels-owner`.*## Not converted.*`by-role`/s);
}, 60_000);

test('a patch of a classic policy becomes one that gives the conversion of the patched policy', () => {
  const audited = onConfigMaps('named', { validate: { pattern: { metadata: { name: 'a*' } } } });
  const enforced = { ...audited, spec: { ...audited.spec, validationFailureAction: 'Enforce' } };
  const { run, read, path } = workspace({
    'repo/base/policy.yaml': audited,
    'repo/base/kustomization.yaml': 'resources: [policy.yaml]\n',
    'repo/prod/kustomization.yaml': '# Production.\nresources: [../base]\npatchesStrategicMerge:\n  - enforce.yaml\n',
    'repo/prod/enforce.yaml': `# Audited for a month.\n${toText({ ...audited, spec: { validationFailureAction: 'Enforce' } })}`,
    'enforced.yaml': enforced,
  });
  expect(run('migrate repo --in-place').status).toBe(0);
  const text = read('repo/prod/kustomization.yaml');
  const { patches, ...rest } = parseYaml(text);
  expect([rest, patches.map(({ target }) => target)]).toEqual([
    { resources: ['../base'] },
    [{ kind: 'ValidatingPolicy', name: 'named' }],
  ]);
  expect(text).toMatch(/# Production\..*# Audited for a month\./s);
  expect(existsSync(path('repo/prod/enforce.yaml'))).toBe(false);
  const operations = parseYaml(patches[0].patch ?? read(`repo/prod/${patches[0].path}`));
  const wanted = parseYaml(run('migrate enforced.yaml').stdout);
  expect(applyPatch(parseYaml(read('repo/base/policy.yaml')), operations)).toEqual(wanted);
}, 60_000);

test('a policy stays classic if an overlay makes it something that cannot be converted', () => {
  const patch = '[{op: add, path: /spec/rules/0/exclude, value: {any: [{clusterRoles: [admin]}]}}]';
  const files = {
    'old/policy.yaml': toText(onConfigMaps('named', { validate: { deny: {} } })),
    'old/kustomization.yaml': toText({ resources: ['policy.yaml'], patches: [{ target: { name: 'named' }, patch }] }),
  };
  const { run, read } = workspace(files);
  const { status, stderr } = run('migrate old -o new');
  expect([status, stderr]).toEqual([1, expect.stringMatching(/kustomization\.yaml patches it.*clusterRoles/)]);
  for (const [file, text] of Object.entries(files)) expect(read(file.replace('old', 'new'))).toBe(text);
}, 60_000);

test('suites pass afterwards: joined rules, another order, exceptions, and values that stood in for lookups', () => {
  const joined = onConfigMaps('joined', addLabel({ a: 'x' }));
  joined.spec.rules.push({
    ...joined.spec.rules[0],
    name: 'second',
    mutate: { patchStrategicMerge: { metadata: { finalizers: ['new'] } } },
  });
  const patchedResources = 'patched.yaml';
  const context = [
    {
      name: 'count',
      apiCall: { urlPath: '/api/v1/namespaces/{{request.namespace}}/services', jmesPath: 'length(items)' },
    },
  ];
  const given = (name, values) => ({ name, values });
  const { run, read } = workspace({
    'old/joined/policy.yaml': joined,
    'old/joined/.kyverno-test/resources.yaml': configMap('c', { finalizers: ['old'] }),
    'old/joined/.kyverno-test/patched.yaml': configMap('c', { labels: { a: 'x' }, finalizers: ['new', 'old'] }),
    'old/joined/.kyverno-test/kyverno-test.yaml': suite({
      results: ['check', 'second'].map((rule) => row('joined', rule, 'pass', 'c', { patchedResources })),
    }),
    'old/counted/policy.yaml': onConfigMaps('counted', { context, ...denyIf('{{ count }}', 'GreaterThan', 1) }),
    'old/counted/.kyverno-test/resources.yaml': ['few', 'many', 'legacy'].map((name) => configMap(name)),
    'old/counted/.kyverno-test/exception.yaml': exception('counted'),
    'old/counted/.kyverno-test/kyverno-test.yaml': suite({
      exceptions: ['exception.yaml'],
      values: {
        policies: [
          {
            name: 'counted',
            resources: [given('few', { count: 1 }), given('many', { count: 3 }), given('legacy', { count: 3 })],
          },
        ],
      },
      results: [
        row('counted', 'check', 'pass', 'few'),
        row('counted', 'check', 'fail', 'many'),
        row('counted', 'check', 'skip', 'legacy'),
      ],
    }),
  });
  expect(run('test old').status).toBe(0);
  const { status, stderr } = run('migrate old -o new');
  expect([status, stderr]).toEqual([0, expect.not.stringContaining('warning')]);
  expect(run('test new --strict')).toMatchObject({ status: 0, stdout: expect.stringContaining('4 tests passed') });
  expect(parseYaml(read('new/joined/.kyverno-test/patched.yaml')).metadata.finalizers).toEqual(['old', 'new']);
  expect(parseYaml(read('new/counted/.kyverno-test/context-2.yaml')).spec.resources).toHaveLength(3);
}, 60_000);

test('a JSON file and a List stay what they were', () => {
  const { run, read } = workspace({
    'old/one.json': JSON.stringify(policy('one', noLatest('Audit'))),
    'old/list.yaml': {
      apiVersion: 'v1',
      kind: 'List',
      items: [pod('web', 'a'), onConfigMaps('two', addLabel({ a: 'b' }))],
    },
  });
  expect(run('migrate old -o old/new').status).toBe(0);
  expect(JSON.parse(read('old/new/one.json')).kind).toBe('ValidatingPolicy');
  expect(parseYaml(read('old/new/list.yaml')).items.map(({ kind }) => kind)).toEqual(['Pod', 'MutatingPolicy']);
}, 60_000);
