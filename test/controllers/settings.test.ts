import { expect, test } from 'vitest';
import { bypasses, parseSettings } from '../../src/controllers/settings/settings.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { pod, reviewOf } from '../webhook/fixtures.ts';

const ports = { discovery: builtinDiscovery, roles: async () => ({ roles: ['ci:deployer'], clusterRoles: [] }) };
const bypassed = (data, request) => bypasses(parseSettings(data, 'thyra'), reviewOf(pod(), request).request, ports);
const kind = (name, group = '') => ({ group, version: 'v1', kind: name });

test.each([
  [{}, false],
  [{ namespace: 'thyra' }, true],
  [{ namespace: 'kube-system' }, true],
  [{ kind: kind('Namespace'), namespace: '', name: 'kube-system' }, true],
  [{ kind: kind('Lease', 'coordination.k8s.io') }, true],
  [{ kind: kind('Binding'), subResource: 'binding' }, true],
  [{ kind: kind('PodExecOptions'), subResource: 'exec' }, false],
  [{ userInfo: { groups: ['system:nodes'] } }, true],
])('by default %j is bypassed: %s', (request, expected) => {
  expect(bypassed({}, request)).toBe(expected);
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
