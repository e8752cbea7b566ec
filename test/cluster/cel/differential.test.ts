import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  Activation,
  authorizerLibrary,
  authorizerValue,
  CelCompileError,
  CelEnvironment,
  kubernetesLibraries,
  mutationLibrary,
  toJson,
} from '../../../src/cel/index.ts';
import { EvaluationError } from '../../../src/values/errors.ts';
import { fuzzOptions } from '../../fuzz/options.ts';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { borderline, subjects, trees } from './cases.js';

const INPUTS_A_TEMPLATE = Math.ceil(fuzzOptions.numRuns / 12);
const ADMISSION = 'admissionregistration.k8s.io';
const matchConstraints = {
  resourceRules: [{ apiGroups: ['example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['samples'] }],
};
const environment = new CelEnvironment({
  libraries: [...kubernetesLibraries, authorizerLibrary, mutationLibrary],
  variables: { object: 'dyn', oldObject: 'dyn' },
  homogeneousLiterals: true,
});
let cluster;

beforeAll(async () => {
  cluster = await startControlPlane();
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'samples.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Cluster',
      names: { plural: 'samples', kind: 'Sample' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await cluster.kubectl('create', 'role', 'reader', '--verb=get', '--resource=pods');
  await cluster.kubectl('create', 'rolebinding', 'reader', '--role=reader', '--serviceaccount=default:reader');
});
afterAll(() => cluster?.stop());

const sample = (arbitrary, numRuns, offset = 0) => fc.sample(arbitrary, { seed: fuzzOptions.seed + offset, numRuns });
const sampleObject = (subject, spec) => ({
  apiVersion: 'example.com/v1',
  kind: 'Sample',
  metadata: { name: 'x', labels: { subject } },
  spec,
});

function policy(kind, version, name, spec) {
  const apiVersion = `${ADMISSION}/${version}`;
  const actions = kind.startsWith('Validating') ? { validationActions: ['Deny'] } : {};
  const matchResources = { objectSelector: { matchLabels: { subject: name } } };
  return [
    { apiVersion, kind, metadata: { name }, spec: { matchConstraints, ...spec } },
    { apiVersion, kind: `${kind}Binding`, metadata: { name }, spec: { policyName: name, matchResources, ...actions } },
  ];
}

const validating = (name, expressions) =>
  policy('ValidatingAdmissionPolicy', 'v1', name, { validations: expressions.map((expression) => ({ expression })) });

/** A denial carries an error but no value, so the value is looked up in a map that lacks it. */
function revealing(template, index) {
  const expression = template.replace(/(?<![\w.'%])[abc](?![\w'=])/g, 'object.spec.$&');
  return `object.spec.index != ${index} || [${expression}].all(r, {'': true}['= %s %s.'.format([type(r), r])])`;
}

async function theirs(object) {
  const { body } = await cluster.send('POST', '/apis/example.com/v1/samples?dryRun=All', object);
  return body.message?.split('resulted in error: ')[1];
}

async function review({ serviceAccount, verb, path, resource }) {
  const { fieldSelector: _fields, labelSelector: _labels, ...attributes } = resource ?? {};
  const who = serviceAccount
    ? {
        user: `system:serviceaccount:${serviceAccount.namespace}:${serviceAccount.name}`,
        groups: ['system:serviceaccounts', `system:serviceaccounts:${serviceAccount.namespace}`],
      }
    : { user: 'admin', groups: ['system:masters'] };
  const what = resource ? { resourceAttributes: { ...attributes, verb } } : { nonResourceAttributes: { path, verb } };
  const answer = await cluster.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
    spec: { ...who, ...what },
  });
  return answer.status;
}

async function ours(program, object, decision) {
  const authorizer = authorizerValue((question) => {
    if (decision) return decision;
    throw question;
  });
  try {
    return program.evaluate(
      new Activation({ object, oldObject: null, authorizer }, { now: Date.now, random: Math.random }, undefined),
    );
  } catch (error) {
    if (error instanceof EvaluationError) return error.message;
    if (error instanceof Error) throw error;
    return ours(program, object, await review(error));
  }
}

async function compare(name, { inputs, templates, wording = true }, count) {
  const expressions = templates.map(revealing);
  await cluster.apply(validating(name, expressions));
  await eventually(async () => (await theirs(sampleObject(name, {}))) !== undefined);
  const isValue = (text) => String(text).startsWith('no such key: = ');
  const differences = [];
  let values = 0;
  for (const [index, expression] of expressions.entries()) {
    const program = environment.compile(expression);
    const compared = sample(fc.tuple(...inputs), count, index).map(async ([a, b, c]) => {
      const object = sampleObject(name, { index, a, b, c });
      const [kubernetes, thyra] = [await theirs(object), await ours(program, object)];
      if (isValue(kubernetes)) values++;
      const bothRefuse = kubernetes && thyra !== true && !isValue(kubernetes) && !isValue(thyra);
      if (kubernetes !== thyra && (wording || !bothRefuse))
        differences.push(JSON.stringify({ template: templates[index], a, b, c, kubernetes, thyra }));
    });
    await Promise.all(compared);
  }
  expect(differences).toEqual([]);
  // Agreeing on errors alone would show little.
  expect(values).toBeGreaterThan((templates.length * count) / 5);
}

test.each(Object.keys(subjects))('%s gives what the API server gives', (name) =>
  compare(name.toLowerCase(), subjects[name], INPUTS_A_TEMPLATE),
);

test('generated expressions give what the API server gives', () =>
  compare('trees', { inputs: trees.inputs, templates: sample(trees.expression, fuzzOptions.numRuns / 2) }, 3));

test('the same expressions compile', async () => {
  const expressions = borderline.map((expression) => `dyn(${expression}\n) == 1`);
  const [definition] = validating('borderline', expressions);
  const { body } = await cluster.send(
    'POST',
    `/apis/${ADMISSION}/v1/validatingadmissionpolicies?dryRun=All`,
    definition,
  );
  const refused = new Set(body.details.causes.map(({ field }) => field));
  const refusedHere = (expression) => {
    try {
      return !environment.compile(expression);
    } catch (error) {
      if (error instanceof CelCompileError) return true;
      throw error;
    }
  };
  expect(
    borderline.filter((_, at) => refusedHere(expressions[at]) !== refused.has(`spec.validations[${at}].expression`)),
  ).toEqual([]);
});

test('a JSON patch with an escaped key lands where the API server puts it', async () => {
  const expression = "[JSONPatch{op: 'add', path: '/spec/found', value: jsonpatch.escapeKey(object.spec.a)}]";
  const mutations = [{ patchType: 'JSONPatch', jsonPatch: { expression } }];
  await cluster.apply(
    policy('MutatingAdmissionPolicy', 'v1beta1', 'patch', { mutations, reinvocationPolicy: 'Never' }),
  );
  const mutated = async (object) => (await cluster.create(object, { dryRun: 'All' })).spec.found;
  await eventually(async () => (await mutated(sampleObject('patch', { a: 'x' }))) === 'x');
  const program = environment.compile(expression);
  for (const a of sample(fc.string({ unit: fc.constantFrom('~', '/', '0', '1', 'a') }), INPUTS_A_TEMPLATE)) {
    const object = sampleObject('patch', { a });
    expect(toJson(await ours(program, object))).toEqual([
      { op: 'add', path: '/spec/found', value: await mutated(object) },
    ]);
  }
});
