import { expect, test } from 'vitest';
import { checkRights, checkScanRights } from '../../src/controllers/framework/rights.ts';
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
