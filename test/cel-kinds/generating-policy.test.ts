import { expect, test } from 'vitest';
import { wouldMatch } from '../../src/engine/match.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { admissionOf } from '../classic/harness.ts';
import { conditions, configMap, load, policy, run } from './harness.ts';

const generating = (generate, spec = {}, kind = 'GeneratingPolicy') => policy(kind, { generate: [generate], ...spec });
const template = (value) => ({ template: { interpolate: 'cel', value } });
const HEAD = 'apiVersion: v1\nkind: ConfigMap\n';

test('data is placed in its namespace and labelled with its trigger', async () => {
  const expression =
    "generator.Apply('lab', [{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': object.metadata.name}}])";
  const { outcome } = await run(generating({ expression }), configMap('a', {}, { uid: 'u' }));
  const labels = { 'generate.kyverno.io/policy-name': 'p', 'generate.kyverno.io/trigger-uid': 'u' };
  expect(outcome.generated).toMatchObject([
    { resource: { kind: 'Secret', metadata: { name: 'a', namespace: 'lab', labels } } },
  ]);
  expect(outcome.generated[0].source).toBeUndefined();
});

test.each(["resource.Get('v1', 'configmaps', 'vault', 'ca')", "resource.List('v1', 'configmaps', 'vault')"])(
  'a clone of %s knows its source and loses its identity',
  async (found) => {
    const source = configMap(
      'ca',
      { a: '1' },
      { namespace: 'vault', uid: 's', resourceVersion: '3', ownerReferences: [{}] },
    );
    const { outcome } = await run(generating({ expression: `generator.apply('shop', [${found}])` }), configMap(), {
      existing: [source],
    });
    const labels = expect.objectContaining({ 'generate.kyverno.io/source-uid': 's' });
    expect(outcome.generated).toEqual([{ source, resource: configMap('ca', { a: '1' }, { labels }) }]);
  },
);

test('a trigger that misses the conditions gives no result', async () => {
  const idle = generating({ expression: 'true' }, { matchConditions: conditions('false') });
  expect((await run(idle, configMap())).results).toEqual([]);
});

test('its webhook fails closed unless an annotation says otherwise, and then alone takes its conditions', () => {
  const given = generating({ expression: 'true' }, { matchConditions: conditions("object.data.a == '1'") });
  const stating = (value) =>
    load({ ...given, metadata: { name: 'p', annotations: { 'thyra.io/failure-policy': value } } });
  const needs = ({ policies: [{ failurePolicy, webhook }] }) => [failurePolicy, webhook.matchConditions?.length];
  expect(needs(load(given))).toEqual(['Fail', undefined]);
  expect(needs(stating('Ignore'))).toEqual(['Ignore', 1]);
  expect(needs(stating('ignore'))).toEqual(['Fail', undefined]);
  expect(stating('ignore').diagnostics[0].fix).toContain('Fail or Ignore');
});

test.each([
  ['holds', "object.data.a == '1'", 'yes'],
  ['does not hold', "object.data.a == '2'", 'no'],
  ['reads what is not there', "object.data.b == '1'", 'error'],
  ['needs a lookup', "resource.Get('v1', 'configmaps', 'shop', 'a').data.a == '1'", 'yes'],
  ['is too costly to try at admission', 'object.list.all(x, object.list.all(y, x + y >= 0))', 'maybe'],
])('whether a request is recorded when a condition %s', async (_, expression, answer) => {
  const [compiled] = load(generating({ expression: 'true' }, { matchConditions: conditions(expression) })).policies;
  const object = { ...configMap('a', { a: '1' }), list: Array.from({ length: 2000 }, (_, at) => at) };
  expect(await wouldMatch({ policy: compiled, rule: compiled.rules[0] }, admissionOf(object), noPorts)).toBe(answer);
});

test('a template takes whole values and text, and keeps text from a resource as data', async () => {
  const value = `${HEAD}metadata:\n  name: (( object.metadata.name ))-(( size(")") ))\n  annotations:\n    a: \\(( a ))\ndata: (( object.data ))`;
  const data = { tricky: '(( 1 ))\nkind: Secret' };
  const { outcome } = await run(generating(template(value)), configMap('a', data));
  expect(outcome.generated).toMatchObject([
    { resource: { kind: 'ConfigMap', metadata: { name: 'a-1', annotations: { a: '(( a ))' } }, data } },
  ]);
});

test.each([
  ['a: (( 1 + ', 'no closing'],
  ['(( a )): 1', 'mapping keys'],
  ['- 1', 'must describe a resource'],
  ['a: (( nope ))', 'nope'],
])('the template %j is refused', (value, message) => {
  const { policies, diagnostics } = load(generating(template(value)));
  expect(policies[0].rules[0].broken).toBeDefined();
  expect(diagnostics[0].message).toContain(message);
});

test('a namespaced policy generates in its own namespace alone', async () => {
  const generate = async (value) =>
    (await run(generating(template(value), {}, 'NamespacedGeneratingPolicy'), configMap())).outcome;
  expect((await generate(`${HEAD}metadata: {name: a}`)).generated[0].resource.metadata.namespace).toBe('shop');
  expect((await generate(`${HEAD}metadata: {name: a, namespace: lab}`)).status).toBe('error');
  expect((await generate('apiVersion: v1\nkind: Namespace\nmetadata: {name: a}')).status).toBe('error');
});
