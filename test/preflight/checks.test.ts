// The checks on states that take a second Helm release or other flags. test/cluster/switch runs the whole command.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { compile } from '../../src/engine/compile.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { checkApprovals } from '../../src/preflight/authors.ts';
import { checkCrds } from '../../src/preflight/crds.ts';
import { checkExceptions } from '../../src/preflight/policies.ts';
import { compareVerdicts } from '../../src/preflight/verdicts.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { noLatest, pod, policy } from '../cli/workspace.ts';

const ports = { ...noPorts, now: Date.now };

test.each([
  ['', [], ['cel: stop']],
  ['', ['*'], ['classic: start']],
  ['a,b', ['a', 'b'], ['cel: start', 'classic: start']],
  ['a', ['a'], []],
  ['*', ['b'], ['cel: stop', 'classic: stop']],
  ['b', ['b'], []],
])('exceptions in a, with "%s" for Kyverno and %j for Thyra', (exceptionNamespace, exceptionNamespaces, expected) => {
  const exception = (apiVersion, name, spec) => ({
    value: { apiVersion, kind: 'PolicyException', metadata: { name, namespace: 'a' }, spec },
  });
  const documents = [
    exception('policies.kyverno.io/v1', 'cel', { policyRefs: [{ name: 'p', kind: 'ValidatingPolicy' }] }),
    exception('kyverno.io/v2', 'classic', {
      exceptions: [{ policyName: 'p', ruleNames: ['check'] }],
      match: { any: [{ resources: { kinds: ['Pod'] } }] },
    }),
  ];
  const hazards = checkExceptions({
    documents,
    ports,
    kyverno: { flags: { enablePolicyException: 'true', exceptionNamespace } },
    values: { exceptionNamespaces },
    set: compile(documents, { exceptionNamespaces }),
  });
  const describe = ({ subject, problem }) => `${subject.split('/').at(-1)}: ${/stop|start/.exec(problem)}`;
  expect(hazards.map(describe)).toEqual(expected);
});

test('an annotation does not save a CRD that the release of an umbrella chart still holds', async () => {
  const name = 'clusterpolicies.kyverno.io';
  const annotations = {
    'helm.sh/resource-policy': 'keep',
    'meta.helm.sh/release-name': 'platform',
    'meta.helm.sh/release-namespace': 'kyverno',
  };
  const hazardsWith = (manifest) => {
    const release = btoa(gzipSync(JSON.stringify({ namespace: 'kyverno', manifest })).toString('base64'));
    const api = {
      get: async (wanted) => (wanted.name === name ? { metadata: { name, annotations } } : undefined),
      list: async ({ labelSelector }) => (labelSelector.endsWith('name=platform') ? [{ data: { release } }] : []),
    };
    return checkCrds({ cluster: { api }, kyverno: {} });
  };
  expect(await hazardsWith(`{kind: CustomResourceDefinition, metadata: {name: ${name}}}`)).toMatchObject([
    { problem: expect.stringMatching(/^helm uninstall would delete.*clusterpolicies/) },
  ]);
  expect(await hazardsWith('{kind: Deployment}')).toEqual([]);
});

const WRITTEN = Date.parse('2026-01-02') / 1000;

/** Compares a report on one Pod that fails both rules of a policy. Each row is `[policy, rule, result]`. */
function agreementWith(rows, creationTimestamp = '2026-01-01T00:00:00Z') {
  const [rule] = policy('p', noLatest()).spec.rules;
  const rules = ['first', 'second'].map((name) => ({ ...rule, name }));
  const set = compile([{ value: { ...policy('p'), metadata: { name: 'p', creationTimestamp }, spec: { rules } } }]);
  const report = {
    scope: { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web' },
    results: rows.map(([name, ruleName, result]) => {
      return { source: 'kyverno', policy: name, rule: ruleName, result, timestamp: { seconds: WRITTEN } };
    }),
  };
  const reportType = { group: 'wgpolicyk8s.io', version: 'v1alpha2', kind: 'PolicyReport', resource: 'policyreports' };
  const cluster = {
    discovery: { current: builtinDiscovery().with([{ ...reportType, namespaced: true, verbs: [] }]) },
    api: {
      pages: ({ group }) => (group === reportType.group ? [{ items: [report] }] : []),
      get: async () => pod('web', 'a:latest', { namespace: 'shop' }),
    },
  };
  return compareVerdicts({ cluster, set, ports }, false);
}

test('a rule that only one engine applies to a resource is a disagreement, unless the policy changed since', async () => {
  const rows = ['first', 'derived'].map((rule) => ['p', rule, 'fail']);
  expect(await agreementWith(rows)).toMatchObject({
    agreed: 1,
    stale: 0,
    disagreements: [
      { rule: 'derived', kyverno: 'fail', thyra: 'no result' },
      { rule: 'second', kyverno: 'no result', thyra: 'fail' },
    ],
  });
  expect(await agreementWith(rows, '2026-01-03T00:00:00Z')).toMatchObject({ agreed: 1, stale: 1, disagreements: [] });
});

test('a policy on which Kyverno reports nothing gives no disagreement', async () => {
  expect(await agreementWith([['deleted', 'r', 'pass']])).toMatchObject({ agreed: 0, stale: 1, disagreements: [] });
});

test.each([
  ['Policy', [], [expect.stringContaining('imagePullSecrets')]],
  ['Policy', [{ metadata: { name: 'thyra-approved' }, data: { policies: 'a 1' } }], []],
  ['ClusterPolicy', [], []],
])('an image rule that would lose the use of pull Secrets is named (%#)', async (kind, maps, problems) => {
  const match = { any: [{ resources: { kinds: ['Pod'] } }] };
  const value = {
    apiVersion: 'kyverno.io/v1',
    kind,
    metadata: { name: 'images', uid: 'a', generation: 1, ...(kind === 'Policy' && { namespace: 'shop' }) },
    spec: { rules: [{ name: 'pin', match, verifyImages: [{ imageReferences: ['*'] }] }] },
  };
  const hazards = await checkApprovals({
    cluster: { api: { list: async () => maps } },
    kyverno: {},
    set: compile([{ value }]),
  });
  expect(hazards.map(({ problem }) => problem)).toEqual(problems);
});
