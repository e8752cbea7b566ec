import { describe, expect, test } from 'vitest';
import { compile } from '../../src/index.ts';
import { outcomes, pod, PODS, policy, run } from '../classic/harness.ts';

const FLAGS = ['requester', 'roles', 'oldObject', 'secretData', 'lists'];
const flagsOf = (reads) => FLAGS.filter((flag) => reads[flag]);

function readsOf(value) {
  const { policies, exceptions, diagnostics } = compile([{ value }]);
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  return (policies[0]?.rules[0] ?? exceptions[0]).reads;
}

const configMap = (text) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  name: 'a',
  namespace: 'b',
  data: { data: { text } },
});
const generating = (text, rest = {}) => policy({ generate: configMap(text), ...rest }, { background: false });
const cel = (expression, kind = 'ValidatingPolicy') => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind,
  metadata: { name: 'sample' },
  spec: {
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
    },
    variables: [{ name: 'it', expression }],
    validations: [{ expression: 'true' }],
  },
});

describe('a classic rule', () => {
  test.each([
    ['http://authorizer.svc, userInfo, oldObject and data', []],
    ['{{ request.object.metadata.labels.userInfo }}', []],
    ['{{ request.object.metadata.annotations.team }}', []],
    ['{{ request.object.metadata.labels."{{ request.name }}" }}', []],
    ['{{ request.object.metadata.finalizers[{{ request.name }}] }}', []],
    ['{{ request.object.metadata.annotations."{{ request.name }}" }}', ['secretData']],
    ['{{ request.object.metadata }}', ['secretData']],
    ['{{ request . "object" | data.password }}', ['secretData']],
    ['{{ request.[name, userInfo.username] }}', ['requester']],
    ['{{ serviceAccountName }}', ['requester']],
    ["{{ contains(request.roles, 'a') }}", ['requester', 'roles']],
    ['{{ request.oldObject.metadata.name }}', ['oldObject']],
    ['{{ to_string(request) }}', ['requester', 'roles', 'oldObject', 'secretData']],
    ['{{ keys(@) }}', ['requester', 'roles', 'oldObject', 'secretData']],
    ['{{ request.{{ request.name }} }}', ['requester', 'roles', 'oldObject', 'secretData']],
  ])('with %s reads %j', (text, flags) => {
    expect(flagsOf(readsOf(generating(text)))).toEqual(flags);
  });

  test.each([
    [{ validate: { message: '{{ request.name }}', deny: {} } }, false],
    [{ validate: { message: '{{ images.containers }}', deny: {} } }, true],
    [{ validate: { podSecurity: { level: 'baseline' } } }, true],
    [{ verifyImages: [{ imageReferences: ['*'] }] }, true],
  ])('says whether its message can tell of the object: %j', (rule, tells) => {
    expect(readsOf(policy(rule)).object).toBe(tells);
  });

  test('reads the requester through its match block, and says nothing of the next rule', () => {
    const exclude = { any: [{ clusterRoles: ['admin'] }] };
    const value = policy(
      [
        { generate: configMap('a'), exclude },
        { name: 'next', generate: configMap('b') },
      ],
      { background: false },
    );
    const { rules } = compile([{ value }]).policies[0];
    expect(rules.slice(0, 2).map(({ reads }) => flagsOf(reads))).toEqual([['requester', 'roles'], []]);
  });

  test.each([
    ['/api/v1/namespaces/{{ request.namespace }}/pods?limit=1', [{ verb: 'list', apiVersion: 'v1', resource: 'pods' }]],
    ['/api/v1/namespaces/shop', [{ verb: 'get', apiVersion: 'v1', resource: 'namespaces', name: 'shop' }]],
    [
      '/apis/apps/v1/namespaces/a/deployments/{{ request.name }}/scale',
      [{ verb: 'get', apiVersion: 'apps/v1', resource: 'deployments', subresource: 'scale', namespace: 'a' }],
    ],
    ['{{ request.name }}', [{ verb: 'list' }, { verb: 'get' }]],
    ['/version', []],
  ])('that calls %s states its lookups', (urlPath, lookups) => {
    const reads = readsOf(generating('a', { context: [{ name: 'it', apiCall: { urlPath, jmesPath: 'length(@)' } }] }));
    expect(reads.lookups).toEqual(lookups);
    expect(reads.requester).toBe(false);
  });

  test.each(['../secrets/key', '', 'a/status'])(
    'in a namespace cannot turn a stated lookup into another by %j',
    (name) => {
      const urlPath = '/api/v1/namespaces/shop/configmaps/{{ request.object.metadata.labels.name }}';
      const rule = {
        context: [{ name: 'it', apiCall: { urlPath } }],
        validate: { pattern: { kind: '{{ it.kind }}' } },
      };
      const evaluation = run(policy(rule, {}, { namespace: 'shop' }), pod({}, { labels: { name } }), {
        ports: { apiCall: () => ({ kind: 'Pod' }) },
      });
      expect(outcomes(evaluation)).toMatchObject([
        { status: 'error', message: expect.stringContaining('another kind') },
      ]);
    },
  );
});

describe('a CEL policy', () => {
  test.each([
    ["'http://authorizer.svc oldObject resource.List('", []],
    ['object.metadata.?labels.team.orValue("")', []],
    ['[{"a": 1}].all(resource, resource.a == 1)', []],
    ['object["data"].password', ['secretData']],
    ['request\n.userInfo.username', ['requester']],
    ['authorizer.path("/").check("get").allowed()', ['requester']],
    ['has(oldObject.metadata.labels)', ['oldObject']],
    ['resource\n  .List("v1", "secrets", "a")', ['lists']],
    ['[resource][0].List("v1", "secrets", "a")', ['lists']],
  ])('with %j reads %j', (expression, flags) => {
    expect(flagsOf(readsOf(cel(expression)))).toEqual(flags);
  });

  test('states its lookups, as far as their arguments are written out', () => {
    const get = 'resource.Get("v1", "configmaps", "shop", object.metadata.name)';
    expect(readsOf(cel(get)).lookups).toEqual([
      { verb: 'get', apiVersion: 'v1', resource: 'configmaps', namespace: 'shop' },
    ]);
    const byKind = 'resource.get(resource.toGVR("v1", "Secret"), "key")';
    expect(readsOf(cel(byKind, 'NamespacedValidatingPolicy')).lookups).toEqual([
      { verb: 'get', apiVersion: 'v1', kind: 'Secret', name: 'key' },
    ]);
  });
});

test('an exception of either kind states what it reads', () => {
  const exception = (apiVersion, spec) => ({ apiVersion, kind: 'PolicyException', metadata: { name: 'a' }, spec });
  const classic = exception('kyverno.io/v2', {
    exceptions: [{ policyName: 'sample', ruleNames: ['*'] }],
    match: PODS,
    conditions: { all: [{ key: '{{ request.oldObject.metadata.name }}', operator: 'Equals', value: 'a' }] },
  });
  const conditional = exception('policies.kyverno.io/v1', {
    policyRefs: [{ kind: 'GeneratingPolicy', name: 'sample' }],
    matchConditions: [{ name: 'a', expression: 'oldObject.metadata.name == "a"' }],
  });
  expect([classic, conditional].map((value) => flagsOf(readsOf(value)))).toEqual([['oldObject'], ['oldObject']]);
});
