// Where Kubernetes departs from the CEL specification, Thyra follows it. This holds both to those answers.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Activation, CelEnvironment, kubernetesLibraries } from '../../../src/cel/index.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';

const ANSWERS = [
  ["string(duration('123.321456789s').getMilliseconds())", '123321'],
  ["string('tacocat'.indexOf('a', 30))", '-1'],
  ["string('tacocat'.lastIndexOf('a', 30))", '-1'],
  ['string(has(dyn(null).f))', 'false'],
  ["string({'a': dyn(null)}.?a.f.hasValue())", 'false'],
  ['string({true: dyn(0)}[?true].f.hasValue())', 'false'],
  ['string({true: 1, false: 2, true: 3}[true])', '3'],
  ["'%f %e'.format([1234.5, 1234.5])", '1,234.500000 1.234500×10⁰³'],
  ["'%s %s'.format([['a'], {'b': 1.5}])", '["a"] {"b":1.500000}'],
];
const apiVersion = 'admissionregistration.k8s.io/v1';
let cluster;

async function denial(name) {
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } };
  const { body } = await cluster.send('POST', '/api/v1/namespaces/default/configmaps?dryRun=All', configMap);
  return body.message?.split('denied request: ')[1];
}

beforeAll(async () => {
  cluster = await startControlPlane();
  const metadata = { name: 'answers' };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
  const validations = ANSWERS.map(([messageExpression], at) => ({
    expression: `object.metadata.name != 'case-${at}'`,
    messageExpression,
  }));
  await cluster.apply([
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: 'answers', validationActions: ['Deny'] },
    },
  ]);
  await eventually(async () => (await denial('case-0')) !== undefined);
});
afterAll(() => cluster?.stop());

test.for(ANSWERS.map((row, at) => [...row, at]))('%s is %s', async ([expression, answer, at]) => {
  const program = new CelEnvironment({ libraries: kubernetesLibraries }).compile(expression);
  const thyra = program.evaluate(new Activation({}, { now: Date.now, random: Math.random }, undefined));
  expect({ kubernetes: await denial(`case-${at}`), thyra }).toEqual({ kubernetes: answer, thyra: answer });
});
