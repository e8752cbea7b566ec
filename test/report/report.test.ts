import { expect, test } from 'vitest';
import { ApiError, ForbiddenCalls } from '../../src/cluster/api-error.ts';
import { compile } from '../../src/engine/compile.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { auditPolicies, countChecks } from '../../src/report/policies.ts';
import { StoredResults } from '../../src/report/results.ts';
import { scanGaps } from '../../src/report/scan-gaps.ts';
import { stuckWork } from '../../src/report/stuck-work.ts';
import { Owners } from '../../src/report/workloads.ts';
import { noLatest, policy } from '../cli/workspace.ts';

const rule = (name, kind) => ({ name, match: { any: [{ resources: { kinds: [kind] } }] }, ...noLatest('Audit') });

/** Each row is `[rule, result]`. */
function obstacleTo(rules, rows, unready = []) {
  const set = compile([{ value: { ...policy('p'), spec: { rules } } }]);
  const results = new StoredResults();
  results.add({
    scope: { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web' },
    results: rows.map(([name, result]) => ({ source: 'kyverno', policy: 'p', rule: name, result })),
  });
  const [{ obstacle }] = auditPolicies(set, countChecks(results.assessments), unready, () => undefined);
  return obstacle;
}

test('a failure of a derived rule whose name was cut short stands against enforcing', () => {
  const name = 'a'.repeat(60);
  const rows = [[name, 'pass']];
  expect(obstacleTo([rule(name, 'Pod')], rows)).toBeUndefined();
  rows.push([`autogen-${name}`.slice(0, 63), 'fail']);
  expect(obstacleTo([rule(name, 'Pod')], rows)).toBe('1 stored result fails it');
});

test('the results of one rule do not vouch for another', () => {
  const rules = [rule('pods', 'Pod'), rule('secrets', 'Secret')];
  expect(obstacleTo(rules, [['pods', 'pass']])).toBe('its rule secrets has no stored result');
});

test("where the scan's rights are unknown, results on one of a rule's kinds do not vouch for another", async () => {
  const both = { ...rule('both', 'Pod'), match: { any: [{ resources: { kinds: ['Pod', 'Secret'] } }] } };
  const { policies } = compile([{ value: { ...policy('p'), spec: { rules: [both] } } }]);
  const gapsWith = async (...kinds) => {
    const assessments = kinds.map((kind) => ({ kind, findings: [{ check: { policy: 'p' } }] }));
    return [...(await scanGaps({ discovery: { current: builtinDiscovery() } }, policies, {}, assessments)).values()];
  };
  expect(await gapsWith('Pod')).toEqual([expect.stringContaining('no stored result on secrets')]);
  expect(await gapsWith('Pod', 'Secret')).toEqual([]);
});

test('a policy that is not Ready is not ready to enforce', () => {
  const unready = [{ kind: 'ClusterPolicy', policy: 'p', reason: 'its latest change is not enforced yet' }];
  expect(obstacleTo([rule('pods', 'Pod')], [['pods', 'pass']], unready)).toContain('not Ready');
});

test.each([
  ['that have no Pods are past', 'nothing', ['web-1']],
  ['are all current where Pods may not be listed', 'pods', []],
])("a Deployment's earlier ReplicaSets %s", async (_, forbidden, expected) => {
  const owned = (name, kind, owner, revision) => ({
    metadata: {
      namespace: 'shop',
      name,
      annotations: { 'deployment.kubernetes.io/revision': revision },
      ownerReferences: [{ apiVersion: 'apps/v1', kind, name: owner, controller: true }],
    },
  });
  const stored = {
    pods: [owned('web-2-a', 'ReplicaSet', 'web-2')],
    replicasets: [
      ...['1', '2', '10'].map((revision) => owned(`web-${revision}`, 'Deployment', 'web', revision)),
      owned('idle-1', 'Deployment', 'idle', '1'),
    ],
  };
  const pages = ({ resource }) => {
    if (resource === forbidden) throw new ApiError(403, 'forbidden');
    return [{ items: stored[resource] ?? [] }];
  };
  const api = { pages };
  const owners = new Owners();
  await owners.read({ api }, undefined, new ForbiddenCalls());
  const isPast = (name) =>
    owners.isPastRevision({ apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace: 'shop', name });
  expect(stored.replicasets.map(({ metadata }) => metadata.name).filter(isPast)).toEqual(expected);
});

test.each([
  ['generate', true],
  ['report', false],
])('whether an old record of the type %s is stuck work: %s', (requestType, expected) => {
  const record = { metadata: { creationTimestamp: '2020-01-01T00:00:00Z' }, spec: { requestType } };
  expect(stuckWork(record, Date.now()) !== undefined).toBe(expected);
});
