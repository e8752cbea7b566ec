import { expect, test } from 'vitest';
import { compile } from '../../src/index.ts';
import { classic } from '../lint/policies.ts';

const refusals = (value) =>
  compile([{ value }])
    .diagnostics.filter(({ code }) => code === 'refused-in-cluster')
    .map(({ message }) => message)
    .join('; ');
const withSpec = (rule, spec) => ({ ...classic(rule), spec: { ...classic(rule).spec, ...spec } });
const deny = 'validate: {deny: {}}';
const match = (filter) => `match: {any: [${filter}]}\n${deny}`;

test.each([
  [match('{resources: {kinds: [Pod]}, clusterRoles: [admin]}'), 'clusterRoles is not known'],
  [match('{resources: {kinds: ["*"]}}'), 'wildcard policy'],
  [match('{resources: {kinds: [Pod/exec]}}'), 'with subresource'],
  ['validate: {deny: {}, message: "{{ request.userInfo.username }}"}', 'is not allowed'],
])('only in the background: %s', (rule, cause) => {
  expect(refusals(withSpec(rule, { background: true }))).toContain(cause);
  expect(refusals(classic(rule))).toBe('');
});

test.each([
  [deny, { webhookConfiguration: { timeoutSeconds: 31 } }, 'between 1 and 30'],
  [deny, { failurePolicy: 'Fail', webhookConfiguration: { failurePolicy: 'Fail' } }, 'deprecated field'],
  [
    deny,
    {
      validationFailureActionOverrides: [
        { action: 'Audit', namespaces: ['a*'] },
        { action: 'Enforce', namespaces: ['ab'] },
      ],
    },
    'conflicting',
  ],
  ['mutate: {patchStrategicMerge: {}}', { admission: false }, 'only allowed with validation'],
  ['mutate: {patchStrategicMerge: {}}', { mutateExistingOnPolicyUpdate: true }, 'targets has to be specified'],
  ['validate: {deny: {}, message: "{{ target.kind }}"}', {}, 'target is not defined'],
  ['generate: {apiVersion: v1, kind: Namespace, name: a, namespace: b, data: {}}', {}, 'must not be set'],
  ['generate: {namespace: a, cloneList: {namespace: b, kinds: [v1/Secret, v1/Node]}}', {}, 'mixed scope'],
  [match('{resources: {kinds: [Scale]}}'), {}, 'not a resource'],
])('%s with %j', (rule, spec, cause) => expect(refusals(withSpec(rule, spec))).toContain(cause));

test.each([
  'generate: {apiVersion: v1, kind: Secret, name: a, namespace: other, data: {}}',
  'generate: {apiVersion: v1, kind: Secret, name: a, namespace: team, clone: {name: a, namespace: other}}',
  'mutate: {targets: [{apiVersion: v1, kind: Secret, namespace: other}], patchStrategicMerge: {}}',
])('a Policy stays in its namespace, whatever it asks to ignore: %s', (rule) => {
  const annotations = { 'thyra.io/lint-ignore': 'refused-in-cluster' };
  const policy = (text) => ({
    ...classic(text),
    kind: 'Policy',
    metadata: { name: 'p', namespace: 'team', annotations },
  });
  expect(refusals(policy(rule))).toContain('other namespaces');
  expect(refusals(policy(rule.replace('other', 'team')))).toBe('');
});

test('a target cannot be selected by its own fields, but may be tested by them', () => {
  const ofTarget = (field) =>
    refusals(classic(`mutate: {targets: [{apiVersion: v1, kind: Secret, ${field}}], patchStrategicMerge: {}}`));
  expect(ofTarget('namespace: "{{ target.kind }}"')).toContain('target is not defined');
  expect(ofTarget('selector: {matchLabels: {a: "{{ target.kind }}"}}')).toContain('target is not defined');
  expect(ofTarget('preconditions: {all: [{key: "{{ target.kind }}", operator: Equals, value: a}]}')).toBe('');
  expect(ofTarget('context: [{name: a, variable: {value: "{{ target.kind }}"}}]')).toBe('');
});

test('exceptions and cleanup policies', () => {
  const document = (kind, spec) => ({ apiVersion: 'kyverno.io/v2', kind, metadata: { name: 'p' }, spec });
  const exception = { exceptions: [], match: { any: [{ roles: ['a:b'] }] } };
  expect(refusals(document('PolicyException', exception))).toContain('user info');
  expect(refusals(document('PolicyException', { ...exception, background: false }))).toBe('');
  const context = [{ name: 'c', configMap: { name: 'c' } }];
  expect(refusals(document('CleanupPolicy', { schedule: '@daily', match: {}, context }))).toContain(
    'configMap is not allowed',
  );
});

test('a refused policy that is already stored runs as written', () => {
  const { policies, diagnostics } = compile([
    { value: withSpec(deny, { webhookTimeoutSeconds: 5, generateExistingOnPolicyUpdate: true }) },
  ]);
  expect(diagnostics).toMatchObject([{ severity: 'error' }]);
  expect(policies[0].rules[0].broken).toBeUndefined();
});
