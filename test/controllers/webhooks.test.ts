import { expect, onTestFinished, test, vi } from 'vitest';
import { Observable } from '../../src/controllers/framework/observable.ts';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { planWebhooks, StagePlan } from '../../src/controllers/webhooks/plan.ts';
import { Moves } from '../../src/controllers/webhooks/moves.ts';
import { findRoute } from '../../src/controllers/webhooks/routes.ts';
import { compile } from '../../src/engine/compile.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { compileSelector } from '../../src/kube/selector.ts';
import { addLabel, clusterPolicy, requireLabel, validatingPolicy } from '../webhook/fixtures.ts';

const given = {
  name: 'thyra',
  timeoutSeconds: 10,
  settings: parseSettings({}, 'thyra'),
  discovery: builtinDiscovery(),
  unfiltered: new WeakSet(),
  movesSuffix: '',
  mayShare: true,
  bundleBytes: 1000,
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

/** What one replica knows. It starts with these policies, and `registered` is the generation in their status. */
function replicaOf(first, state = { registered: 1 }) {
  const life = new AbortController();
  onTestFinished(() => life.abort());
  const set = new Observable(compile([]));
  const moves = new Moves(set, () => state.registered, life.signal);
  set.set(first);
  return {
    set,
    moves,
    plan: (stage) => planWebhooks(stage, set.value.policies, { ...given, movesSuffix: moves.suffix }),
    /** The webhooks of a configuration at which a request in the policy's namespace would run it. */
    runs: (planned, policy) =>
      planned.filter(
        ({ path, fields }) =>
          compileSelector(fields.namespaceSelector)({ 'kubernetes.io/metadata.name': policy.namespace ?? 'any' }) &&
          findRoute(path, moves).only(policy, 'rule'),
      ),
  };
}

const bytesOf = (planned) =>
  JSON.stringify(planned.map(({ path, fields }) => [path, fields])).length + planned.length * given.bundleBytes;
const inNamespace = (namespace, policy) => ({
  ...policy,
  kind: `Namespaced${policy.kind}`,
  metadata: { ...policy.metadata, namespace },
});
const times = (length, make) => Array.from({ length }, (_, at) => make(at));

test('an operation that a rule excludes whole is left out of the webhook', () => {
  const operationsWith = (...excluded) => {
    const policy = about('a', { kinds: ['Secret'] });
    policy.spec.rules[0].exclude = { any: excluded.map((resources) => ({ resources })) };
    return plan('validate', policy)[0].fields.rules[0].operations.join();
  };
  expect(operationsWith({ operations: ['DELETE'] }, { kinds: ['Secret'], operations: ['CONNECT'] })).toBe(
    'CREATE,UPDATE',
  );
  for (const part of [{ names: ['a'] }, { kinds: ['Pod'] }, { namespaceSelector: {} }]) {
    expect(operationsWith({ operations: ['DELETE'], ...part })).toContain('DELETE');
  }
  const celOperationsWith = (excluded) => {
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['secrets'] };
    const matchConstraints = {
      resourceRules: [rule],
      excludeResourceRules: [{ ...rule, operations: ['UPDATE'], ...excluded }],
    };
    return plan('validate', validatingPolicy('v', 'true', { matchConstraints }))[0].fields.rules[0].operations.join();
  };
  expect(celOperationsWith({ resources: ['*'] })).toBe('CREATE');
  expect(celOperationsWith({ resourceNames: ['a'] })).toBe('CREATE,UPDATE');
});

test.each([
  [
    '10,000 namespaces',
    () =>
      times(10_000, (at) =>
        inNamespace(`team-${at}`, validatingPolicy(`p${at}`, 'true', { failurePolicy: at % 50 ? 'Fail' : 'Ignore' })),
      ),
  ],
  ['namespaces with conditions', () => [requireLabel('shared'), ...times(300, (at) => tenants(`team-${at}`, 'p'))]],
  ['one tenant with many policies', () => [tenants('modest', 'p'), ...times(300, (at) => tenants('greedy', `p${at}`))]],
  ['cluster-wide policies with conditions', () => times(1000, (at) => requireLabel(`l${at}`, conditional))],
  [
    'huge conditions',
    () => {
      const matchConditions = times(10, (at) => ({ name: `c${at}`, expression: `'${'x'.repeat(90_000)}' != ''` }));
      const { spec } = requireLabel('x', { webhookConfiguration: { matchConditions } });
      return [...['a', 'b'].map((namespace) => ({ ...tenants(namespace, 'p'), spec })), tenants('c', 'p')];
    },
  ],
  [
    'made-up resources',
    () =>
      times(60, (team) => {
        const resources = ['pods', ...times(200, (at) => `${'r'.repeat(200)}-${team}-${at}`)];
        const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources }];
        return inNamespace(`team-${team}`, validatingPolicy('p', 'true', { matchConstraints: { resourceRules } }));
      }),
  ],
])(
  'with %s the configuration stays small, and each policy runs once',
  (_, make) => {
    const replica = replicaOf(setOf(...make()), {});
    const planned = replica.plan('validate');
    expect(bytesOf(planned)).toBeLessThan(500_000);
    const { policies } = replica.set.value;
    for (const policy of policies.filter((__, at) => at % Math.ceil(policies.length / 49) === 0)) {
      const [{ fields }, ...more] = replica.runs(planned, policy);
      expect([fields.failurePolicy, more]).toEqual([policy.failurePolicy, []]);
      expect(fields.rules[0].resources[0]).toMatch(/^(?:pods|configmaps)$/);
    }
  },
  60_000,
);

test('an edit is planned again only if it changes what the policy asks of its webhook', () => {
  const stage = new StagePlan('validate');
  const planFor = (expression, spec) => stage.update(setOf(validatingPolicy('v', expression, spec)).policies, given);
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }];
  const matchConditions = [{ name: 'some', expression: 'true' }];
  for (const spec of [{ failurePolicy: 'Ignore' }, { matchConditions }, { matchConstraints: { resourceRules } }]) {
    const first = planFor('true');
    expect(planFor('false')).toBe(first);
    expect(planFor('false', spec)[0].fields).not.toEqual(first[0].fields);
  }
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
  const { moves } = replicaOf(set, {});
  expect(planned.flatMap(({ policies }) => policies)).toHaveLength(set.policies.length);
  expect(new Set(planned.map(({ fields }) => fields.name)).size).toBe(9);
  for (const { path, policies } of planned) {
    expect(set.policies.filter((policy) => findRoute(path, moves).only(policy, 'rule'))).toEqual(policies);
  }
});

/** Version `generation` of a mutating policy, beside two that keep both shared webhooks in being. */
function versionOf(generation, spec) {
  const moving = addLabel('moving', spec);
  const policies = [moving, addLabel('strict'), addLabel('lax', { failurePolicy: 'Ignore' })];
  for (const { metadata } of policies) Object.assign(metadata, { uid: `uid-${metadata.name}`, generation: 1 });
  moving.metadata.generation = generation;
  return setOf(...policies);
}

const SPECS = [{}, { failurePolicy: 'Ignore' }, conditional];

test.each(SPECS.flatMap((from) => SPECS.filter((to) => to !== from).map((to) => [from, to])))(
  'a policy that moves from %j to %j runs once, whichever of the replica and the API server learns first',
  (from, to) => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const status = { registered: 1 };
    const [leader, lagging] = [replicaOf(versionOf(1, from), status), replicaOf(versionOf(1, from), status)];
    const runs = (replica, planned) => replica.runs(planned, replica.set.value.policies[0]).length;
    const before = leader.plan('mutate');
    leader.set.set(versionOf(2, to));
    const during = leader.plan('mutate');
    vi.advanceTimersByTime(600_000);
    expect([leader, lagging].flatMap((replica) => [runs(replica, before), runs(replica, during)])).toEqual([
      1, 1, 1, 1,
    ]);

    // A replica that starts now cannot know the old place.
    const fresh = replicaOf(versionOf(2, to), status);
    expect(runs(fresh, before)).toBeGreaterThan(0);
    expect(runs(fresh, during)).toBe(1);

    lagging.set.set(versionOf(2, to));
    status.registered = 2;
    vi.advanceTimersByTime(70_000);
    const after = leader.plan('mutate');
    expect(after.map(({ path }) => path).join()).not.toContain('moved');
    for (const replica of [leader, lagging, fresh])
      expect([runs(replica, during), runs(replica, after)]).toEqual([1, 1]);
  },
);

test('when more policies move than a path can name, each runs at its old place and its new one', () => {
  const versions = (generation, spec) =>
    times(201, (at) => ({ ...addLabel(`l${at}`, spec), metadata: { name: `p${at}`, uid: `uid-${at}`, generation } }));
  const replica = replicaOf(setOf(...versions(1, {})));
  const before = replica.plan('mutate');
  replica.set.set(setOf(...versions(2, { failurePolicy: 'Ignore' })));
  const during = replica.plan('mutate');
  expect(during.map(({ path }) => path)).toEqual(['/mutate/ignore/moving']);
  for (const planned of [before, during]) expect(replica.runs(planned, replica.set.value.policies[0])).toHaveLength(1);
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

test("the control plane's writes of Nodes reach no webhook that fails closed, unless given filters let rules judge them", () => {
  const generate = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'b', data: {} };
  const generating = clusterPolicy('nodes', { match: { any: [{ resources: { kinds: ['Node'] } }] }, generate });
  const shapeOf = (value, data = {}) =>
    planWebhooks('validate', setOf(value).policies, { ...given, settings: parseSettings(data, 'thyra') }).map(
      ({ fields }) => [fields.failurePolicy, ...fields.matchConditions.map(({ name }) => name)].join(' '),
    );
  expect(shapeOf(generating)).toEqual(['Fail thyra-exclude-nodes', 'Ignore thyra-only-nodes']);
  expect(shapeOf(about('status', { kinds: ['Node/status'] }))).toEqual(['Fail thyra-exclude-nodes']);
  expect(shapeOf(about('pods', { kinds: ['Pod'] }))).toEqual(['Fail']);
  expect(shapeOf(generating, { resourceFilters: '[Event,*,*]' })).toEqual(['Fail']);
});
