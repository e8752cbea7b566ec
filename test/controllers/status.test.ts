import { expect, test } from 'vitest';
import { statusOf } from '../../src/controllers/status/describe.ts';
import { compiled, policy, saying } from '../classic/harness.ts';

test.each([
  [3, 6],
  [1500, undefined],
])('a policy of %i rules is Ready, with a status that etcd can store', (count, shown) => {
  const rules = Array.from({ length: count }, (_, at) => ({ name: `rule-${at}`, ...saying('no') }));
  const inputs = { kind: 'ClusterPolicy', missingPermissions: [], obstacles: [], stored: {}, added: {} };
  const status = statusOf({ ...inputs, policy: compiled(policy(rules)).policies[0] });
  expect(status).toMatchObject({ conditions: [{ type: 'Ready', status: 'True' }], rulecount: { validate: count } });
  expect(status.autogen.rules?.length).toBe(shown);
});
