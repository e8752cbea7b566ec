import { describe, expect, test } from 'vitest';
import { compile, decide, evaluate, noPorts } from '../../src/index.ts';
import { admissionOf, pod, policy } from '../classic/harness.ts';

const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web', namespace: 'shop' } };
const kinds = (kind, rest) => ({ any: [{ resources: { kinds: [kind], ...rest } }] });
const ENFORCED = { failureAction: 'Enforce', pattern: { kind: '*' } };

function answer(values, object = pod()) {
  const set = compile([values].flat().map((value) => ({ value })));
  expect(set.diagnostics.some(({ severity }) => severity === 'error')).toBe(true);
  const admission = admissionOf(object);
  return decide(evaluate(set, { admission }, noPorts), admission);
}

const BAD_CONDITION = { all: [{ key: 'a', operator: 'Resembles', value: 'b' }] };
const BAD_SELECTOR = { matchExpressions: [{ key: 'a', operator: 'Resembles' }] };

describe.each([
  ['a syntax error', { validate: { ...ENFORCED, message: '{{ length( }}' } }],
  ['an unknown field', { validate: { ...ENFORCED, mesage: 'typo' } }],
  ['a wrong type', { validate: { ...ENFORCED, message: ['a'] } }],
  ['a misspelt action', { validate: { pattern: { kind: '*' }, failureActoin: 'Enforce' } }],
  ['an unknown action', { validate: { pattern: { kind: '*' }, failureAction: 'Block' } }],
  ['a misspelt body', { valdiate: ENFORCED }],
  ['no name', { name: undefined, validate: ENFORCED }],
  ['a bad precondition', { validate: ENFORCED, preconditions: BAD_CONDITION }],
  ['a bad selector', { validate: ENFORCED, match: kinds('Pod', { selector: BAD_SELECTOR }) }],
  ['a misspelt exclusion', { validate: ENFORCED, exclude: kinds('Pod', { namespacs: ['other'], nams: ['a'] }) }],
  ['an exclusion of the wrong type', { validate: ENFORCED, exclude: { resources: { kinds: ['Pod'], names: 'a' } } }],
  ['a bad selector in its exclusion', { validate: ENFORCED, exclude: kinds('Pod', { selector: BAD_SELECTOR }) }],
  ['a bad patch', { mutate: { patchesJson6902: '- op: [' } }],
])('a classic rule with %s', (_, rule) => {
  const sound = {
    name: 'sound',
    match: kinds('Service', { names: ['bad'] }),
    validate: { ...ENFORCED, pattern: { kind: 'x' } },
  };
  const value = (spec) => JSON.parse(JSON.stringify(policy([rule, sound], spec)));

  test('denies what it matches, unless the failure policy is Ignore', () => {
    expect(answer(value())).toMatchObject({ allowed: false, message: expect.stringContaining('is invalid') });
    expect(answer(value({ failurePolicy: 'Ignore' }))).toMatchObject({ allowed: true, warnings: [expect.any(String)] });
  });

  test('leaves the other rules, and other requests, as they were', () => {
    expect(answer(value(), service)).toMatchObject({ allowed: true, warnings: [] });
    expect(answer(value(), { ...service, metadata: { name: 'bad' } }).message).toContain('sound: ');
  });
});

test('a broken Audit rule denies nothing, and sound preconditions still narrow a broken rule', () => {
  expect(answer(policy({ validate: { deny: {}, message: '{{ ( }}' } })).allowed).toBe(true);
  const preconditions = { all: [{ key: '{{ request.name }}', operator: 'Equals', value: 'other' }] };
  expect(answer(policy({ preconditions, validate: { ...ENFORCED, mesage: 'a' } })).allowed).toBe(true);
});

test('a sound exclusion beside a broken one still holds', () => {
  const any = [{ resources: { namespacs: ['a'], nams: ['b'] } }, { resources: { namespaces: ['shop'] } }];
  const value = policy({ validate: ENFORCED, exclude: { any } });
  expect([pod(), pod({}, { namespace: 'other' })].map((each) => answer(value, each).allowed)).toEqual([true, false]);
});

test('a fault outside the rules breaks them all', () => {
  expect(answer(policy({ validate: { pattern: { kind: '*' } } }, { validationFailureActoin: 'Enforce' })).allowed).toBe(
    false,
  );
});

test.each([
  [
    'a misspelt list of kinds',
    policy({ match: { any: [{ resources: { kind: 'Pod', namespaces: ['shop'] } }] }, validate: ENFORCED }),
  ],
  [
    'a misspelt list of kinds beside a sound one',
    policy({ match: { any: [...kinds('Service').any, { resources: { kind: ['Pod'] } }] }, validate: ENFORCED }),
  ],
  [
    'one bad operation of two',
    policy({ match: kinds('Pod', { operations: ['create', 'UPDATE'] }), validate: ENFORCED }),
  ],
  ['no match', JSON.parse(JSON.stringify(policy({ match: undefined, validate: ENFORCED })))],
  ['a bad selector on every kind', policy({ match: kinds('*', { selector: BAD_SELECTOR }), validate: ENFORCED })],
  ['a misspelt kind', { ...policy({ validate: ENFORCED }), kind: 'ClusterPolcy' }],
  ['rules that are no list', { ...policy({}), spec: { rules: 'a' } }],
  ['no value', null],
])('a policy with %s locks nothing, and every answer says that it is not enforced', (_, value) => {
  expect(answer([value])).toMatchObject({ allowed: true, warnings: [expect.stringContaining('NOT ENFORCED')] });
});

describe('a CEL policy', () => {
  const matchConstraints = {
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  };
  const cel = (kind, spec) => ({
    apiVersion: 'policies.kyverno.io/v1',
    kind,
    metadata: { name: 'sample' },
    spec: {
      matchConstraints,
      matchConditions: [{ name: 'web', expression: 'object.metadata.name == "web"' }],
      ...spec,
    },
  });

  test.each([
    cel('ValidatingPolicy', { validations: [{ expression: 'true' }, { expression: '1 +' }] }),
    cel('ValidatingPolicy', { validations: [{ expresion: 'false' }] }),
    cel('ValidatingPolicy', {
      variables: [{ name: 'unused', expression: 'nope' }],
      validations: [{ expression: 'true' }],
    }),
    cel('ImageValidatingPolicy', { validations: [{ expression: 'true' }] }),
    cel('MutatingPolicy', { mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: '[' } }] }),
  ])('is an error for what its conditions choose: %#', (value) => {
    expect(answer(value).allowed).toBe(false);
    expect(answer(value, pod({}, { name: 'other' })).allowed).toBe(true);
  });

  const [pods] = matchConstraints.resourceRules;
  const matching = (more) =>
    cel('ValidatingPolicy', {
      matchConstraints: { ...matchConstraints, ...more },
      validations: [{ expression: 'true' }],
    });

  test('is not exempted from by an exclusion that has lost a field', () => {
    expect(answer(matching({ excludeResourceRules: [{ ...pods, resourceName: ['a'] }] })).allowed).toBe(false);
  });

  test('says that it is not enforced if one of its resource rules cannot be read', () => {
    const resourceRules = [
      { ...pods, resources: ['services'] },
      { ...pods, resources: 'pods' },
    ];
    expect(answer(matching({ resourceRules })).warnings).toEqual([expect.stringContaining('NOT ENFORCED')]);
  });

  test('with a broken binding is not taken for unbound', () => {
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const native = { ...cel('ValidatingAdmissionPolicy', { validations: [{ expression: 'true' }] }), apiVersion };
    const spec = { policyName: 'sample', validationActions: ['Deny'], matchResource: {} };
    const binding = { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name: 'b' }, spec };
    expect(answer([native, binding]).allowed).toBe(false);
  });
});

test('a warning holds no control character, for which the API server would drop it', () => {
  const set = compile([
    { value: policy({ validate: { message: 'a\tb\r\n c\u0085d', deny: {} } }, { emitWarning: true }) },
  ]);
  const admission = admissionOf(pod());
  expect(decide(evaluate(set, { admission }, noPorts), admission).warnings).toEqual(['policy sample.check: a b c d']);
});
