import { describe, expect, test } from 'vitest';
import { planNative } from '../../src/controllers/native-policies/plan.ts';
import { translateToNative } from '../../src/convert/native/translate.ts';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { compile } from '../../src/engine/compile.ts';
import { decide } from '../../src/engine/decision.ts';
import { evaluate } from '../../src/engine/evaluate.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { admissionFor } from '../../src/offline/request.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { addLabel, clusterPolicy, pod, requireLabel, validatingPolicy } from '../webhook/fixtures.ts';

const discovery = builtinDiscovery();
const WRITES = ['CREATE', 'UPDATE'];

const setOf = (values) => {
  const set = compile(values.map((value) => ({ value })));
  expect(set.diagnostics.filter(({ severity }) => severity === 'error').map(({ message }) => message)).toEqual([]);
  return set;
};
function plan(values, settings = {}) {
  const { policies, exceptions } = setOf([values].flat());
  const given = { discovery, settings: parseSettings(settings, 'thyra'), manager: 'thyra' };
  return planNative({ policy: policies[0], exceptions, ...given }, translateToNative);
}
const optedIn = (policy) => ({
  ...policy,
  metadata: { name: policy.metadata.name, annotations: { 'thyra.io/generate-native': 'true' } },
});
const any = (...descriptions) => ({ any: descriptions.map((resources) => ({ resources })) });
const denyAll = (rule = {}, cel = {}) =>
  clusterPolicy('p', {
    match: any({ kinds: ['ConfigMap', 'Secret', 'Namespace'] }),
    validate: { failureAction: 'Enforce', cel: { generate: true, expressions: [{ expression: 'false' }], ...cel } },
    ...rule,
  });
const classicException = (match, ruleNames = ['rule']) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: 'e', namespace: 'thyra' },
  spec: { exceptions: [{ policyName: 'p', ruleNames }], match },
});
const celException = (name, expressions, more = {}) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'PolicyException',
  metadata: { name, namespace: 'thyra' },
  spec: {
    policyRefs: [{ kind: 'ValidatingPolicy', name: 'p' }],
    matchConditions: expressions.map((expression, index) => ({ name: `c${index}`, expression })),
    ...more,
  },
});

const namespace = (name) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels: { 'kubernetes.io/metadata.name': name } },
});
const object = (kind, name, within = 'a', labels = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: within, labels },
});
const ports = { ...noPorts, discovery: () => discovery, getResource: ({ name }) => namespace(name) };

function denies(set, resource, operation = 'CREATE', more = {}) {
  const admission = { ...admissionFor(resource, discovery, { operation }), ...more };
  return !decide(evaluate(set, { admission }, ports), admission).allowed;
}

const RESOURCES = ['a', 'b'].flatMap((name) => [
  namespace(name),
  ...['ConfigMap', 'Secret'].flatMap((kind) => ['a', 'b'].map((within) => object(kind, name, within, { app: name }))),
]);

async function expectSameMeaning(values) {
  const { objects, refusal } = await plan(values);
  expect(refusal).toBeUndefined();
  const verdicts = (set) =>
    RESOURCES.flatMap((resource) =>
      [...WRITES, 'DELETE'].map(
        (operation) => `${operation} ${JSON.stringify(resource)} ${denies(set, resource, operation)}`,
      ),
    );
  const expected = verdicts(setOf([values].flat()));
  expect(new Set(expected.map((line) => line.endsWith('true'))).size).toBe(2);
  expect(verdicts(setOf(objects))).toEqual(expected);
  return objects[0].spec;
}

describe('a classic rule means the same in native form', () => {
  const blocks = {
    names: any({ kinds: ['ConfigMap'], names: ['a'], operations: WRITES }),
    'names on deletion': any({ kinds: ['ConfigMap'], names: ['a'] }),
    namespaces: any({ kinds: ['Secret', 'Namespace'], namespaces: ['a'] }),
    'filters that differ in names': any({ kinds: ['ConfigMap'], names: ['a'] }, { kinds: ['Secret'], names: ['b'] }),
    'filters that differ in operations': any(
      { kinds: ['ConfigMap'], operations: ['CREATE'] },
      { kinds: ['Secret'], operations: ['DELETE'] },
    ),
    'filters that differ in selectors': any(
      { kinds: ['ConfigMap'], selector: { matchLabels: { app: 'a' } } },
      { kinds: ['Secret'] },
    ),
    all: { all: any({ kinds: ['ConfigMap', 'Secret'] }, { kinds: ['Secret'], names: ['a*'] }).any },
    flat: { resources: { kinds: ['Secret'], name: 'b' } },
  };
  test.each(Object.entries(blocks))('with %s', async (_, block) => {
    await expectSameMeaning(optedIn(denyAll({ match: block })));
    await expectSameMeaning(optedIn(denyAll({ exclude: block })));
    await expectSameMeaning([optedIn(denyAll()), classicException(block.resources ? { all: [block] } : block)]);
  });

  test('with a namespace excluded, whatever is in it', async () => {
    await expectSameMeaning(denyAll({ exclude: any({ namespaces: ['a'] }) }));
  });

  test('resource rules say what they can, and a condition guards the deletion of a collection', async () => {
    const exclude = any({ kinds: ['Pod'], names: ['b'] });
    const match = { kinds: ['Pod'], names: ['a', 'b'], namespaces: ['x'] };
    const { spec } = (await plan(denyAll({ match: any({ ...match, operations: WRITES }), exclude }))).objects[0];
    const rule = {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: WRITES,
      resources: ['pods', 'pods/ephemeralcontainers'],
    };
    expect(spec.matchConditions).toBeUndefined();
    expect(spec.matchConstraints).toEqual({
      namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: ['x'] }] },
      resourceRules: [{ ...rule, resourceNames: ['a', 'b'] }],
      excludeResourceRules: [{ ...rule, resourceNames: ['b'] }],
    });
    const deleting = setOf((await plan(denyAll({ match: any(match), exclude }))).objects);
    const verdicts = ['a', 'b'].map((name) => denies(deleting, object('Pod', name, 'x'), 'DELETE', { name: '' }));
    expect(verdicts).toEqual([true, false]);
  });

  test("an exception to a Pod's rule does not exempt its controllers", async () => {
    const policy = optedIn({ ...requireLabel('team'), metadata: { name: 'p' } });
    const set = setOf((await plan([policy, classicException(any({ kinds: ['Pod', 'Deployment'] }))])).objects);
    const deployment = { ...pod(), apiVersion: 'apps/v1', kind: 'Deployment', spec: { template: pod() } };
    expect([pod(), deployment].map((each) => denies(set, each))).toEqual([false, true]);
  });

  test('parameters and the action reach the binding', async () => {
    const cel = { paramKind: { apiVersion: 'v1', kind: 'ConfigMap' }, paramRef: { name: 'limits', namespace: 'a' } };
    const policy = denyAll({}, cel);
    policy.spec.validationFailureAction = 'Enforce';
    policy.spec.rules[0].validate.failureAction = 'Audit';
    const [{ spec }, binding] = (await plan(policy)).objects;
    expect(spec.paramKind).toEqual(cel.paramKind);
    expect(binding.spec).toMatchObject({
      policyName: 'cpol-p',
      validationActions: ['Audit', 'Warn'],
      paramRef: { ...cel.paramRef, parameterNotFoundAction: 'Deny' },
    });
  });
});

describe('a ValidatingPolicy means the same in native form', () => {
  test('an exception needs all of its conditions', async () => {
    const both = celException('both', ["object.metadata.name == 'a' // by name", "request.namespace == 'b'"]);
    await expectSameMeaning([validatingPolicy('p', 'false'), both]);
  });

  test('conditions on the namespace or on variables are not match conditions', async () => {
    const variables = [{ name: 'applies', expression: 'object.metadata.name' }];
    const matchConditions = [{ name: 'c0', expression: "variables.applies == 'a'" }];
    const exception = celException('e', ["namespaceObject.metadata.name == 'b'"]);
    const spec = await expectSameMeaning([validatingPolicy('p', 'false', { variables, matchConditions }), exception]);
    expect(spec.matchConditions).toBeUndefined();
  });

  test('allowed values count only where their exception matches, and stay text', async () => {
    const variables = [{ name: 'allowed', expression: "exceptions.allowedValues + ['exceptions.allowedValues']" }];
    const spec = await expectSameMeaning([
      validatingPolicy('p', 'object.metadata.name in variables.allowed', { variables }),
      celException('one', ["request.namespace == 'b'"], { allowedValues: ['a'] }),
      celException('two', [], { allowedValues: ["', 'b"] }),
    ]);
    expect(spec.variables[1].expression).toBe("variables.allowedValues + ['exceptions.allowedValues']");
  });

  test('each family of Pod controllers gets a policy', async () => {
    const policy = validatingPolicy('p', '!has(object.spec.hostPID)');
    policy.spec.matchConstraints.resourceRules[0].resources = ['pods'];
    expect((await plan(policy)).refusal).toContain('autogen');
    const names = (await plan(optedIn(policy))).objects.flatMap(({ spec }) => spec.policyName ?? []);
    expect(names).toEqual(['vpol-p', 'vpol-p-defaults', 'vpol-p-cronjobs']);
  });
});

test('what bypasses the webhook bypasses its native form', async () => {
  const policy = optedIn(denyAll({ match: any({ kinds: ['*'] }) }));
  policy.spec.background = false;
  const lease = { ...object('Lease', 'a'), apiVersion: 'coordination.k8s.io/v1' };
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'a' },
  };
  const standard = setOf((await plan(policy)).objects);
  const bypassing = [
    object('Pod', 'a', 'thyra'),
    object('Pod', 'a', 'kube-system'),
    namespace('kube-public'),
    lease,
    webhook,
  ];
  expect(bypassing.filter((each) => denies(standard, each))).toEqual([]);
  expect(denies(standard, pod())).toBe(true);

  const settings = { resourceFilters: '[Secret,a,b*] [*,tmp-*,*]', excludeGroups: 'team:*', excludeUsernames: '!ci' };
  const set = setOf((await plan(policy, settings)).objects);
  const resources = [object('Secret', 'b'), namespace('tmp-1'), object('Secret', 'a'), object('ConfigMap', 'b')];
  expect(resources.map((each) => denies(set, each))).toEqual([false, false, true, true]);
  const as = (username) => denies(set, pod(), 'CREATE', { userInfo: { username, groups: ['team:a'] } });
  expect([as('dev'), as('ci')]).toEqual([false, true]);
});

test.each([
  ['wildcards in match needs the annotation', denyAll({ match: any({ kinds: ['Pod'], names: ['a*'] }) })],
  [
    'kinds within namespaces in an exception',
    [denyAll(), classicException(any({ kinds: ['Pod'], namespaces: ['a'] }))],
  ],
  ['does not only validate', optedIn(addLabel('team'))],
  [
    'cannot own',
    { ...denyAll({ match: any({ kinds: ['Pod'] }) }), kind: 'Policy', metadata: { name: 'p', namespace: 'a' } },
  ],
  ['only the webhook judge the kind Node', denyAll({ match: any({ kinds: ['Node'] }) })],
  ['serves no kind Widget', denyAll({ match: any({ kinds: ['Widget'] }) })],
  ['no native policy on authorization.k8s.io', denyAll({ match: any({ kinds: ['SelfSubjectRulesReview'] }) })],
  ["only Kyverno's CEL", validatingPolicy('p', "resource.List('v1', 'pods', 'a').items.size() > 0")],
  ['sort()', validatingPolicy('p', '[2, 1].sort()[0] == 1')],
  [
    'would not let it expire',
    [validatingPolicy('p', 'false'), celException('e', [], { expiresAt: '2999-01-01T00:00:00Z' })],
  ],
  [
    'a fault in it would exempt',
    [validatingPolicy('p', 'false', { failurePolicy: 'Ignore' }), celException('e', ['object.a == 1'])],
  ],
])('nothing is generated, and the reason says "%s"', async (reason, values) => {
  expect(await plan(values)).toEqual({ objects: [], refusal: expect.stringContaining(reason) });
});

test('a policy must ask', () => {
  const asking = validatingPolicy('asking', 'true', { autogen: { validatingAdmissionPolicy: { enabled: true } } });
  const values = [denyAll(), optedIn(requireLabel('a')), asking, requireLabel('b'), validatingPolicy('silent', 'true')];
  expect(setOf(values).policies.map(({ asksForNative }) => !!asksForNative)).toEqual([true, true, true, false, false]);
});
