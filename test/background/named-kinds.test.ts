import { expect, test } from 'vitest';
import { ApiError } from '../../src/cluster/api-error.ts';
import { observe } from '../../src/controllers/framework/pending/confirm.ts';
import { checkRights, checkScanRights } from '../../src/controllers/framework/rights.ts';
import { walkTargets } from '../../src/controllers/framework/walk.ts';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { load } from '../cel-kinds/harness.ts';
import { policy } from '../classic/harness.ts';

const validate = { validate: { deny: {} } };
const generate = { generate: { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'b', data: {} } };

/** Why a policy is not Ready, on a server that may do all but list and watch. */
async function obstacles(kind, body, settings) {
  const checks = [];
  const create = async (_, { spec }) => ({
    status: { allowed: !['list', 'watch'].includes(spec?.resourceAttributes.verb) },
  });
  const host = {
    cluster: { api: { create }, discovery: { current: builtinDiscovery() } },
    settings: () => parseSettings(settings, 'thyra'),
    checkReadiness: (check) => checks.push(check),
    checkPolicies() {},
    whileLeader() {},
  };
  checkRights(host, 'generate');
  checkScanRights(host, ({ rule }) => rule.phase === 'validate');
  const [compiled] = load(policy({ match: { any: [{ resources: { kinds: [kind] } }] }, ...body })).policies;
  return (await Promise.all(checks.map((check) => check(compiled)))).flat();
}

test.each([
  ['Node', validate, {}, ['resources: [nodes], verbs: [list, watch]']],
  ['ReplicaSet', generate, {}, ['resources: [replicasets], verbs: [list, watch]']],
  ['Node', generate, { resourceFilters: '[Node,*,*]' }, []],
  ['Pod', validate, {}, []],
  ['*', validate, {}, []],
])(
  'a policy says so if it names a kind of the control plane that may not be watched (%#)',
  async (kind, body, settings, said) => {
    expect(await obstacles(kind, body, settings)).toEqual(said.map((rule) => expect.stringContaining(rule)));
  },
);

test.each([
  [{ generateExisting: true }, undefined, 'requires permissions list for resource v1/Secret; '],
  [{ synchronize: true }, undefined, 'requires permissions list for resource v1/Secret; '],
  [{ generateExisting: true }, ['shop'], 'requires permissions list for resource v1/Secret in namespace shop; '],
])('a rule with %j needs to list its triggers', async (flags, namespaces, said) => {
  const match = { any: [{ resources: { kinds: ['Secret'], namespaces } }] };
  const body = { match, generate: { ...generate.generate, ...flags } };
  expect(await obstacles('Secret', body, {})).toContainEqual(expect.stringContaining(said));
});

test('a pass lists only the namespaces that its rule names, since the server may have rights in no others', async () => {
  const listed = [];
  const api = { pages: ({ resource, namespace }) => (listed.push([resource, namespace]), []) };
  const any = [
    { resources: { kinds: ['Secret', 'Namespace'], namespaces: ['a', 'b'] } },
    { resources: { kinds: ['Secret'], namespaces: ['b'] } },
    { resources: { kinds: ['Pod'], namespaces: ['team-*'] } },
  ];
  const [compiled] = load(policy({ match: { any }, ...generate })).policies;
  const host = { cluster: { discovery: { current: builtinDiscovery() } } };
  await walkTargets(host, { api }, { policy: compiled, rule: compiled.rules[0] }, async () => {});
  expect(listed.sort()).toEqual([
    ['namespaces', undefined],
    ['pods', undefined],
    ['secrets', 'a'],
    ['secrets', 'b'],
  ]);
});

test('a trigger that cannot be read just now is recorded as unchecked, if its write must proceed', async () => {
  const type = { resource: 'nodes', verbs: ['get'] };
  const cluster = { discovery: { resolve: () => type }, read: () => Promise.reject(new ApiError(429, 'too many')) };
  const admission = { operation: 'CREATE', resource: type };
  const trigger = { name: 'a', uid: 'a' };
  await expect(observe(cluster, trigger, admission)).rejects.toThrow('too many');
  expect(await observe(cluster, trigger, admission, true)).toMatchObject({ evidence: { wasChecked: false } });
});
