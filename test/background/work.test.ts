import { expect, test } from 'vitest';
import { rulesOf } from '../../src/controllers/framework/rules.ts';
import { targetHashOf } from '../../src/controllers/generate/origin.ts';
import { compile } from '../../src/engine/compile.ts';
import { candidateRules, wouldMatch } from '../../src/engine/match.ts';
import { noPorts } from '../../src/index.ts';

const classic = (rule, spec = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name: 'p' },
  spec: {
    background: false,
    ...spec,
    rules: [{ name: 'r', match: { any: [{ resources: { kinds: ['Namespace'] } }] }, ...rule }],
  },
});
const configMap = (data = {}, rest = {}) => ({
  generate: { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'b', data: { data }, ...rest },
});
const generating = (expression, spec = {}) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'GeneratingPolicy',
  metadata: { name: 'p' },
  spec: {
    matchConstraints: {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['namespaces'] }],
    },
    generate: [{ expression }],
    ...spec,
  },
});

function setOf(...values) {
  const set = compile(values.map((value) => ({ value })));
  expect(set.diagnostics.map(({ message }) => message)).toEqual([]);
  return set;
}
const ruleOf = (...values) => [...rulesOf(setOf(...values), 'generate').values()][0];

test('a list of sources is seen across a line break', () => {
  const { reads } = ruleOf(generating('generator.Apply("a", [resource\n  .List("v1", "secrets", "b")])'));
  expect(reads.lists).toBe(true);
});

test('generated data that mentions an authorizer does not make a rule depend on the requester', () => {
  expect(ruleOf(classic(configMap({ url: 'http://authorizer.svc/userInfo' }))).reads.requester).toBe(false);
  expect(ruleOf(classic(configMap({ by: '{{ request.userInfo.username }}' }))).reads.requester).toBe(true);
});

test("the old object is kept for an exception's sake", () => {
  const exception = {
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'e', namespace: 'n' },
    spec: {
      background: false,
      exceptions: [{ policyName: 'p', ruleNames: ['r'] }],
      match: { any: [{ resources: { kinds: ['Namespace'] } }] },
      conditions: { all: [{ key: '{{ request.oldObject.metadata.name }}', operator: 'Equals', value: 'a' }] },
    },
  };
  expect(ruleOf(classic(configMap())).reads.oldObject).toBe(false);
  expect(ruleOf(classic(configMap()), exception).reads.oldObject).toBe(true);
});

test('a generate rule states its options and the rights that they need', () => {
  const { work } = ruleOf(classic(configMap({}, { synchronize: true }), { generateExisting: true }));
  expect(work).toMatchObject({ synchronize: true, generateExisting: true, runsOnDelete: false });
  expect(work.writes).toEqual([
    { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'b', verbs: ['get', 'create', 'update', 'delete'] },
    { apiVersion: 'v1', kind: 'ConfigMap', verbs: ['list', 'watch'] },
  ]);
  expect(targetHashOf(ruleOf(classic(configMap({}, { clone: {} }))).work)).toBe(targetHashOf(work));
  expect(targetHashOf(ruleOf(classic(configMap({}, { name: 'other' }))).work)).not.toBe(targetHashOf(work));
});

test('a cleanup policy with a bad schedule does not compile', () => {
  const spec = { schedule: 'often', match: { any: [{ resources: { kinds: ['Pod'] } }] } };
  const value = { apiVersion: 'kyverno.io/v2', kind: 'ClusterCleanupPolicy', metadata: { name: 'c' }, spec };
  const set = compile([{ value }]);
  expect(set.diagnostics).toMatchObject([{ severity: 'error', path: ['spec', 'schedule'] }]);
  expect(rulesOf(set, 'cleanup').size).toBe(0);
});

test.each([
  ['yes', '{{ request.object.metadata.name }}', 'shop'],
  ['no', '{{ request.object.metadata.name }}', 'other'],
  ['maybe', '{{ looked.up }}', 'shop'],
])('the engine answers %s for the precondition %s == %s', async (answer, key, value) => {
  const context = [{ name: 'looked', apiCall: { urlPath: '/version' } }];
  const set = setOf(classic({ ...configMap(), context, preconditions: { all: [{ key, operator: 'Equals', value }] } }));
  const admission = {
    operation: 'CREATE',
    kind: { group: '', version: 'v1', kind: 'Namespace' },
    resource: { group: '', version: 'v1', resource: 'namespaces' },
    userInfo: {},
    object: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },
  };
  const [rule] = candidateRules(set, 'generate', admission, noPorts);
  expect(await wouldMatch(rule, admission, noPorts)).toBe(answer);
});

const MAP = '{"apiVersion": dyn("v1"), "kind": dyn("ConfigMap"), "metadata": dyn({"name": "a"})}';

test.each([
  [`generator.Apply("a", [${MAP}])`, ['ConfigMap']],
  ['generator.Apply("a", variables.made)', ['ConfigMap']],
  ['generator.Apply("a", [resource.Get("v1", "secrets", "b", "c")])', ['secrets']],
  ['resource.List("v1", "secrets", "b").items.all(each, generator.Apply("a", [each]))', ['secrets']],
  [`resource.List("v1", "pods", "b").items.all(each, generator.Apply("a", [${MAP}]))`, ['ConfigMap']],
  ['generator.Apply("a", resource.Get("example.com/v1", "bundles", "b", "c").items)', ['any']],
  ['generator.Apply("a", [object])', ['any']],
  [`generator.Apply("a", [${MAP}, {"apiVersion": dyn("v1"), "kind": object.kind}])`, ['ConfigMap', 'any']],
  [`generator.Apply("a", [{"apiVersion": dyn("v1"), "kind": dyn("ConfigMap"), "items": dyn([object])}])`, ['any']],
  ['[generator].all(each, each.Apply("a", [object]))', ['any']],
])('%s may write %j', (expression, types) => {
  const { work } = ruleOf(generating(expression, { variables: [{ name: 'made', expression: `[${MAP}]` }] }));
  expect(work.writes.map(({ kind, resource }) => kind ?? resource ?? 'any')).toEqual(types);
});
