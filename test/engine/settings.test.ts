import { describe, expect, test } from 'vitest';
import { evaluate } from '../../src/engine/evaluate.ts';
import { manifestOf } from '../../src/offline/input/manifests.ts';
import { Inventory } from '../../src/offline/lookups/inventory.ts';
import { offlinePorts } from '../../src/offline/lookups/ports.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { conditions, configMap, exception, load, on, pod, policy, run } from '../cel-kinds/harness.ts';
import { admissionOf, policy as classic, statuses as statusesOf, yaml } from '../classic/harness.ts';

const label = { patchStrategicMerge: { metadata: { labels: { a: 'b' } } } };
const configuration = (expression) => ({ patchType: 'ApplyConfiguration', applyConfiguration: { expression } });
const annotated = (controllers, rule) =>
  classic(rule, {}, { annotations: { 'pod-policies.kyverno.io/autogen-controllers': controllers } });
const mutations = [configuration('Object{}')];

test.each([
  ['mutateExisting', policy('MutatingPolicy', { mutations, targetMatchConstraints: on('secrets') })],
  ['mutateExisting', policy('MutatingPolicy', { mutations, targetMatchConditions: conditions('true') })],
  [
    'payloads',
    policy('ValidatingPolicy', {
      evaluation: { mode: 'JSON' },
      autogen: { podControllers: { controllers: ['jobs'] } },
    }),
  ],
  ['not a kind', annotated('rollouts.v1alpha1.argoproj.io', { mutate: label })],
  ['cannot cover', annotated('Deployment', { mutate: { patchesJson6902: '- {op: remove, path: /spec/a}' } })],
  ['uid', classic({ mutate: { ...label, targets: [{ apiVersion: 'v1', kind: 'Secret', uid: '1' }] } })],
])('a setting that would not be carried out makes the policy invalid: %s', (cause, value) => {
  expect(load(value).diagnostics).toMatchObject([{ severity: 'error', message: expect.stringContaining(cause) }]);
});

const onPods = (kind, spec) => policy(kind, { matchConstraints: on('pods'), ...spec });
const checking = (expression, spec) => onPods('ValidatingPolicy', { validations: [{ expression }], ...spec });
const covering = (...controllers) => ({ autogen: { podControllers: { controllers } } });

test.each([
  ['pass', [annotated('deployments', { validate: { failureAction: 'Enforce', pattern: { kind: 'Pod' } } })]],
  ['pass', [annotated('Deployment', { mutate: { patchesJson6902: '- {op: add, path: /spec/hostname, value: a}' } })]],
  ['pass', [checking('true', covering('deploymnets'))]],
  ['fail', [checking('false', covering('deploymnets'))]],
  [
    'pass',
    [
      checking('true', {
        ...covering('jobs'),
        matchConstraints: { ...on('pods'), excludeResourceRules: on('secrets').resourceRules },
      }),
    ],
  ],
  ['pass', [onPods('MutatingPolicy', { mutations, targetMatchConditions: conditions('true') })]],
  ['skip', [checking('false'), exception('ValidatingPolicy', { evaluationMode: 'kubernetes' })]],
])('one that is already stored with such a setting judges Pods as written: %s %#', async (status, values) => {
  const set = load(values);
  expect(set.diagnostics).toMatchObject([{ severity: 'error' }]);
  expect(statusesOf(await evaluate(set, { admission: admissionOf(pod()) }, noPorts))).toEqual([status]);
});

describe('a projection in CEL', () => {
  const entry = (expression) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'GlobalContextEntry',
    metadata: { name: 'maps' },
    spec: {
      kubernetesResource: { version: 'v1', resource: 'configmaps' },
      projections: [{ name: 'names', expression }],
    },
  });

  test("reads the entry's data", async () => {
    const manifests = [entry('object.map(each, each.metadata.name)'), configMap('a'), configMap('b')];
    expect(await offlinePorts(new Inventory(manifests.map(manifestOf))).globalContext('maps', 'names')).toEqual([
      'a',
      'b',
    ]);
  });

  test('is checked when the entry is loaded', () => {
    expect(load(entry('object.size()')).diagnostics).toEqual([]);
    expect(load(entry('dta.size()')).diagnostics).toMatchObject([{ severity: 'error' }]);
  });
});

describe('a field from a later Kubernetes', () => {
  const later = pod({ flightPlan: { legs: [1] }, containers: [{ name: 'app', image: 'a', warpFactor: 9 }] });
  const merging = (text) => classic({ mutate: { patchStrategicMerge: yaml(text) } });
  const applying = (fields) =>
    policy('MutatingPolicy', {
      matchConstraints: on('pods'),
      mutations: [configuration(`Object{spec: Object.spec{${fields}}}`)],
    });

  test.each([
    ['pass', merging('spec: {flightPlan: {crew: 2}, containers: [{name: app, tty: true}]}')],
    ['pass', merging('spec: {containers: [{name: side, image: a, warpFactor: 1}]}')],
    [
      'pass',
      classic({ mutate: { patchesJson6902: '- {op: copy, from: /spec/containers/0, path: /spec/containers/-}' } }),
    ],
    ['pass', applying("containers: [Object.spec.containers{name: 'side', warpFactor: 1}]")],
    ['error', merging('spec: {hostNetwrok: true}')],
    ['error', merging('spec: {imagePullPolicy: Always}')],
    ['error', applying('hostNetwrok: true')],
  ])('is told from a mistake: %s %#', async (status, value) => {
    const { statuses, patched } = await run(value, later);
    expect([statuses, patched.spec.flightPlan.legs]).toEqual([[status], [1]]);
  });
});
