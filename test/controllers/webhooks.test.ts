import { expect, test, vi } from 'vitest';
import { Observable } from '../../src/controllers/framework/observable.ts';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { planWebhooks } from '../../src/controllers/webhooks/plan.ts';
import { Routes } from '../../src/controllers/webhooks/routes.ts';
import { compile } from '../../src/engine/compile.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { addLabel, clusterPolicy, requireLabel, validatingPolicy } from '../webhook/fixtures.ts';

const given = {
  name: 'thyra',
  timeoutSeconds: 10,
  settings: parseSettings({}, 'thyra'),
  discovery: builtinDiscovery(),
  unfiltered: new WeakSet(),
};

function setOf(...values) {
  const set = compile(values.map((value) => ({ value })));
  expect(set.policies).toHaveLength(values.length);
  return set;
}

const plan = (stage, ...values) => planWebhooks(stage, setOf(...values).policies, given);
const about = (name, resources) => clusterPolicy(name, { match: { any: [{ resources }] }, validate: { deny: {} } });
const conditional = { webhookConfiguration: { matchConditions: [{ name: 'some', expression: 'true' }] } };
const tenants = (namespace, name) => ({
  ...requireLabel('x', conditional),
  kind: 'Policy',
  metadata: { namespace, name },
});

test('asks for only the resources and operations that policies match', () => {
  const [{ fields }] = plan(
    'validate',
    about('a', { kinds: ['Secret', 'ConfigMap'], operations: ['DELETE'] }),
    about('b', { kinds: ['Deployment/scale', '*/scale'], operations: ['UPDATE'] }),
    addLabel('seen'),
  );
  expect(fields.rules).toEqual([
    {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['DELETE'],
      resources: ['configmaps', 'secrets'],
      scope: 'Namespaced',
    },
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['*/scale'], scope: '*' },
  ]);
  expect(plan('mutate', addLabel('seen'))[0].fields.rules[0].operations).toEqual(['CREATE', 'UPDATE']);
  expect(plan('mutate', requireLabel('team'))).toEqual([]);
});

test('each policy is on exactly one webhook, whose path leads back to it', () => {
  const set = setOf(
    requireLabel('a'),
    requireLabel('b', { failurePolicy: 'Ignore' }),
    requireLabel('c', conditional),
    tenants('a-b', 'c'),
    tenants('a', 'b-c'),
    validatingPolicy('patient', 'true', { webhookConfiguration: { timeoutSeconds: 25 } }),
    validatingPolicy('lax', 'true', { failurePolicy: 'Ignore' }),
    ...Array.from({ length: 50 }, (_, at) => validatingPolicy(`${'long'.repeat(50)}-${at}`, 'true')),
  );
  const planned = planWebhooks('validate', set.policies, given);
  const routes = new Routes(new Observable(set));
  expect(planned.flatMap(({ policies }) => policies)).toHaveLength(set.policies.length);
  expect(new Set(planned.map(({ fields }) => fields.name)).size).toBe(9);
  for (const { path, policies } of planned) {
    expect(set.policies.filter((policy) => routes.find(path).only(policy, 'rule'))).toEqual(policies);
  }
});

test('a policy that moves to another webhook is enforced on the old one until the new is registered', ({
  onTestFinished,
}) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let isRegistered = false;
  const set = new Observable(setOf(requireLabel('a')));
  const { only } = new Routes(set, () => isRegistered).find('/validate/fail');
  set.set(setOf(requireLabel('a', { failurePolicy: 'Ignore' })));
  set.set(setOf(requireLabel('a', { failurePolicy: 'Ignore', background: false })));
  vi.advanceTimersByTime(60_000);
  expect(only(set.value.policies[0], 'rule')).toBe(true);
  isRegistered = true;
  expect(only(set.value.policies[0], 'rule')).toBe(false);
});

test('a tenant’s conditions are run only in its namespace', () => {
  const [{ fields }] = plan('validate', tenants('team', 'p'));
  expect(fields.namespaceSelector.matchExpressions).toContainEqual(
    expect.objectContaining({ operator: 'In', values: ['team'] }),
  );
});

test('a tenant’s conditions are never run on cluster-wide resources', () => {
  const resourceRules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE'], resources: ['*'] }];
  const matchConditions = [{ name: 'some', expression: 'object.spec.nothing == 1' }];
  const wide = validatingPolicy('p', 'true', { matchConstraints: { resourceRules }, matchConditions });
  const [{ fields }] = plan('validate', {
    ...wide,
    kind: 'NamespacedValidatingPolicy',
    metadata: { namespace: 'team', name: 'p' },
  });
  expect(fields.rules.map(({ scope }) => scope)).toEqual(['Namespaced']);
});
