import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { compile } from '../../src/engine/compile.ts';
import { checkMeaning } from '../../src/preflight/meaning.ts';

const classic = (body, kind = 'Pod') => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  spec: { rules: [{ name: 'r', match: { any: [{ resources: { kinds: [kind] } }] }, ...load(body) }] },
});
const cel = (kind, body) => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }];
  return { apiVersion: 'policies.kyverno.io/v1', kind, spec: { matchConstraints: { resourceRules }, ...load(body) } };
};

function problemsOf(policy) {
  const set = compile([{ value: { ...policy, metadata: { name: 'p' } } }]);
  expect(set.diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  return checkMeaning({ set }).map(({ problem }) => problem);
}

const NAMESPACE_PATTERN = `validate: {pattern: {metadata: {=(namespace): '!default'}}}`;
const denying = (key) => `validate: {deny: {conditions: [{key: '{{ ${key} }}', operator: Equals, value: a}]}}`;
const merging = (name) =>
  `mutate: {foreach: [{list: request.object.spec.initContainers, patchStrategicMerge: {spec: {initContainers: [{name: '${name}', image: a}]}}}]}`;
const removing = (order) =>
  `mutate: {foreach: [{list: request.object.spec.volumes, order: ${order}, patchesJson6902: '- {op: remove, path: "/spec/volumes/{{elementIndex}}"}'}]}`;
const PATCH = `mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'a'}]"}}]`;
const validating = (expression) => cel('ValidatingPolicy', `validations: [{expression: "${expression}"}]`);
const calling = (key) =>
  classic(
    `context: [{name: a, apiCall: {service: {url: 'https://a.example', headers: [{key: ${key}, value: b}]}}}]\n${denying('a')}`,
  );
const generating = (kind) =>
  classic(`generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: a, data: {kind: ${kind}}}`, 'Namespace');

test.each([
  ['metadata.namespace', classic(NAMESPACE_PATTERN), classic(NAMESPACE_PATTERN, 'Service')],
  ['metadata.namespace', classic(denying('request.object.metadata.namespace')), classic(denying('request.namespace'))],
  ['keeps their order', classic(merging('{{ element.name }}')), classic(merging('added'))],
  [
    'an empty map',
    classic('mutate: {patchStrategicMerge: {spec: {ingress: [{from: [{podSelector: {}}]}]}}}', 'NetworkPolicy'),
    classic('mutate: {patchStrategicMerge: {spec: {affinity: {}, volumes: [{name: a, emptyDir: {}}]}}}'),
  ],
  ['by their index', classic(removing('Ascending')), classic(removing('Descending'))],
  [
    'JSON Patches',
    cel('MutatingPolicy', PATCH),
    cel('MutatingPolicy', `${PATCH}\nautogen: {podControllers: {controllers: []}}`),
  ],
  ['object.?spec', validating('object.?spec.?hostPID.orValue(false) == false'), validating('has(object.spec.hostPID)')],
  ['no Authorization', calling('X-Team'), calling('Authorization')],
  ['another kind', generating('Secret'), generating('ConfigMap')],
  [
    'service accounts',
    validating("request.userInfo.username.endsWith('kyverno-background-controller')"),
    validating('true'),
  ],
])('a difference about %s is found, and its twin that both read alike is not', (words, differing, alike) => {
  expect(problemsOf(differing)).toEqual([expect.stringContaining(words)]);
  expect(problemsOf(alike)).toEqual([]);
});
