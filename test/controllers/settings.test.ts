import { expect, test } from 'vitest';
import { bypasses, parseSettings } from '../../src/controllers/settings/settings.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { load, on, policy } from '../cel-kinds/harness.ts';
import { policy as classic } from '../classic/harness.ts';
import { pod, reviewOf } from '../webhook/fixtures.ts';

const ports = { discovery: builtinDiscovery, roles: async () => ({ roles: ['ci:deployer'], clusterRoles: [] }) };
const bypassed = (data, request, recordsWork?) =>
  bypasses(parseSettings(data, 'thyra'), reviewOf(pod(), request).request, ports, recordsWork);
const kind = (name, group = '') => ({ group, version: 'v1', kind: name });

test.each([
  [{}, false],
  [{ namespace: 'thyra' }, true],
  [{ namespace: 'kube-system' }, true],
  [{ kind: kind('Namespace'), namespace: '', name: 'kube-system' }, true],
  [{ kind: kind('Lease', 'coordination.k8s.io') }, true],
  [{ kind: kind('PodExecOptions'), subResource: 'exec' }, false],
  [{ userInfo: { groups: ['system:nodes'] } }, true],
])('by default %j is bypassed: %s', (request, expected) => {
  expect(bypassed({}, request)).toBe(expected);
});

const seeing = (policy, request, data = {}, recordsWork = false) => {
  const bypass = bypassed(data, request, recordsWork);
  const [compiled] = load(policy).policies;
  return compiled.rules.some(({ name }) => bypass === false || (bypass !== true && !bypass(compiled, name)));
};
const about = (name, resource, rest = {}) => ({
  kind: kind(name),
  resource: { group: '', version: 'v1', resource },
  ...rest,
});
const matching = (kinds, body = { validate: { deny: {} } }) =>
  classic({ match: { any: [{ resources: { kinds } }] }, ...body });
const generating = (name) => matching([name], { generate: { kind: 'ConfigMap', name: 'a', namespace: 'b', data: {} } });
const inCel = (resources) =>
  policy('ValidatingPolicy', { matchConstraints: on(resources), validations: [{ expression: 'false' }] });
const [node, replicaSet] = [about('Node', 'nodes'), about('ReplicaSet', 'replicasets')];
const binding = about('Binding', 'pods', { subResource: 'binding' });

test.each([
  [matching(['Node']), node, true],
  [inCel('nodes'), node, true],
  [matching(['Deployment', 'ReplicaSet']), replicaSet, true],
  [matching(['Pod/binding']), { ...binding, userInfo: { username: 'system:kube-scheduler' } }, true],
  [matching(['*']), node, false],
  [matching(['Pod/*']), binding, false],
  [matching(['Pod']), replicaSet, false],
  [inCel('pods'), replicaSet, false],
  [generating('Node'), node, true],
  [generating('*'), node, false],
  [matching(['Event']), about('Event', 'events'), false],
  [matching(['ReplicaSet']), { ...replicaSet, namespace: 'kube-system' }, false],
  [matching(['Node']), { ...node, userInfo: { groups: ['system:nodes'] } }, false],
  [matching(['Node']), { ...node, userInfo: { username: 'system:serviceaccount:kube-system:node-controller' } }, false],
])('by default, a kind of the control plane is seen only by a rule that names it (%#)', (written, request, sees) => {
  expect(seeing(written, request)).toBe(sees);
});

const kubelet = { ...node, userInfo: { username: 'system:node:a', groups: ['system:nodes'] } };
const rollout = { ...replicaSet, userInfo: { username: 'system:serviceaccount:kube-system:deployment-controller' } };

test.each([
  [generating('Node'), kubelet, {}, true],
  [generating('ReplicaSet'), rollout, {}, true],
  [matching(['Node']), kubelet, {}, false],
  [matching(['ReplicaSet']), rollout, {}, false],
  [generating('*'), rollout, {}, false],
  [generating('Pod'), { userInfo: kubelet.userInfo }, {}, false],
  [generating('Lease'), about('Lease', 'leases'), {}, false],
  [generating('Node'), kubelet, { excludeGroups: 'system:nodes' }, false],
  [generating('ReplicaSet'), rollout, { excludeUsernames: '*-controller' }, false],
  [generating('Node'), node, { resourceFilters: '[Node,*,*]' }, false],
])(
  "the control plane's writes trigger work, unless given settings say otherwise (%#)",
  (written, request, data, sees) => {
    expect(seeing(written, request, data, true)).toBe(sees);
  },
);

test('a filter that is given holds even for a rule that names its kind', () => {
  expect(seeing(matching(['Node']), node, { resourceFilters: '[Node,*,*]' })).toBe(false);
});

test('given filters replace the default ones', () => {
  const data = { resourceFilters: '[Pod,dev-*,web]\n[apps/*/Deployment,*,*]' };
  const verdicts = ['dev-1', 'prod', 'kube-system'].map((namespace) => bypassed(data, { namespace }));
  expect(verdicts).toEqual([true, false, false]);
});

test('an entry with ! takes a user back in', async () => {
  const data = { excludeGroups: 'bots, team-*', excludeUsernames: '!ada' };
  expect(bypassed(data, { userInfo: { username: 'bob', groups: ['team-a'] } })).toBe(true);
  expect(bypassed(data, { userInfo: { username: 'ada', groups: ['team-a'] } })).toBe(false);
  expect(await bypassed({ excludeRoles: 'ci:*' }, {})).toBe(true);
  expect(await bypassed({ excludeRoles: 'prod:*' }, {})).toBe(false);
});

test.each([
  ['resourceFilters', '[Pod,*,*'],
  ['webhooks', '{"namespaceSelector":{"matchExpressions":[{"key":"a","operator":"Near"}]}}'],
  ['webhookLabels', '{"a":1}'],
  ['matchConditions', '{}'],
  ['generateSuccessEvents', 'maybe'],
])('an unusable %s is named', (key, value) => {
  expect(() => parseSettings({ [key]: value }, 'thyra')).toThrow(`${key}: `);
});
