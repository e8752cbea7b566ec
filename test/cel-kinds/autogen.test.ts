import { describe, expect, test } from 'vitest';
import { conditions, deployment, load, on, pod, policy, run } from './harness.ts';

const onPods = (kind, spec, controllers) =>
  policy(kind, {
    matchConstraints: on('pods'),
    ...(controllers && { autogen: { podControllers: { controllers } } }),
    ...spec,
  });
const validating = (expression, controllers) =>
  onPods('ValidatingPolicy', { validations: [{ expression, message: 'no' }] }, controllers);
const jsonPatch = (expression) => ({ patchType: 'JSONPatch', jsonPatch: { expression } });
const configuration = (expression) => ({ patchType: 'ApplyConfiguration', applyConfiguration: { expression } });
const workload = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: 'web', namespace: 'shop' }, spec });
const cronJob = workload('batch/v1', 'CronJob', { jobTemplate: { spec: { template: { spec: pod().spec } } } });
const PRIORITY = jsonPatch("[JSONPatch{op: 'add', path: '/spec/priorityClassName', value: 'low'}]");

describe('a ValidatingPolicy on a template', () => {
  test.each([
    ['!has(object.metadata.labels)', 'pass'],
    ["object.metadata.name == 'web' && object.metadata.namespace == 'shop'", 'pass'],
    ["object.?metadata.?namespace.orValue('') == 'shop'", 'pass'],
    ['object.?spec.?containers.orValue([]).size() == 0', 'fail'],
    ["!has(object['spec'].containers)", 'fail'],
  ])('%s', async (expression, status) => {
    expect((await run(validating(expression), cronJob)).statuses).toEqual([status]);
  });
});

describe('a MutatingPolicy on a template', () => {
  const mutating = (mutation, spec) => onPods('MutatingPolicy', { mutations: [mutation], ...spec });

  test('a JSON Patch changes the template and nothing else', async () => {
    const { patched } = await run(mutating(PRIORITY), cronJob);
    expect(patched.spec).toEqual({
      jobTemplate: { spec: { template: { spec: { ...pod().spec, priorityClassName: 'low' } } } },
    });
  });

  test('variables read the template, and labels go on it', async () => {
    const variables = [
      { name: 'first', expression: 'dyn(object).spec.containers[0].name + object.metadata.namespace' },
    ];
    const label = configuration(
      "true ? Object{metadata: Object.metadata{labels: {'first': variables.first}}} : Object{}",
    );
    const { patched } = await run(mutating(label, { variables }), deployment());
    expect(patched.spec.template.metadata).toEqual({ labels: { app: 'web', first: 'appshop' } });
    expect(patched.metadata).toEqual(deployment().metadata);
  });

  const sidecar = jsonPatch(
    "[JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'proxy', 'image': 'p'}}]",
  );

  test.each([
    ['would be applied to the Pod a second time', sidecar],
    [
      'needs a list that only the Pod has',
      jsonPatch("[JSONPatch{op: 'add', path: '/spec/volumes/-', value: {'name': 'v'}}]"),
    ],
    ['would fail on the Pod afterwards', jsonPatch("[JSONPatch{op: 'remove', path: '/metadata/labels/app'}]")],
  ])('a JSON Patch that %s is left to the Pod', async (_, mutation) => {
    const { statuses, patched = deployment() } = await run(mutating(mutation), deployment());
    expect([statuses, patched]).toEqual([['skip'], deployment()]);
  });

  test('a guarded JSON Patch is applied', async () => {
    const matchConditions = conditions("!object.spec.containers.exists(c, c.name == 'proxy')");
    const { patched } = await run(mutating(sidecar, { matchConditions }), deployment());
    expect(patched.spec.template.spec.containers.map(({ name }) => name)).toEqual(['app', 'proxy']);
  });

  test('a match condition on the kind still keeps workloads out', async () => {
    const matchConditions = conditions("object.kind == 'Pod'");
    expect((await run(mutating(PRIORITY, { matchConditions }), deployment())).statuses).toEqual(['skip']);
  });
});

describe('custom workloads', () => {
  const names = ['rollouts.v1alpha1.argoproj.io', 'jobsets.v1alpha2.jobset.x-k8s.io', 'replicationcontrollers'];
  const template = (image) => ({ spec: { containers: [{ name: 'app', image }] } });
  const rollout = (spec) => workload('argoproj.io/v1alpha1', 'Rollout', spec);
  const jobSet = (...images) =>
    workload('jobset.x-k8s.io/v1alpha2', 'JobSet', {
      replicatedJobs: images.map((image) => ({ template: { spec: { template: template(image) } } })),
    });
  const noLatest = validating("object.spec.containers.all(c, !c.image.endsWith(':latest'))", names);

  test.each([
    [['fail'], rollout({ template: template('a:latest') })],
    [['pass'], rollout({ template: template('a:1') })],
    [['skip'], rollout({ workloadRef: { kind: 'Deployment', name: 'web' } })],
    [['pass'], jobSet('a:1', 'b:1')],
    [['error'], jobSet(...Array(101).fill('a:1'))],
    [['fail'], workload('v1', 'ReplicationController', { template: template('a:latest') })],
    [[], deployment(template('a:latest').spec)],
  ])('case %# gives %j', async (statuses, object) => {
    expect((await run(noLatest, object)).statuses).toEqual(statuses);
  });

  test('a failure names its template', async () => {
    const { outcome } = await run(noLatest, jobSet('a:1', 'b:latest'));
    expect(outcome.message).toBe('no (pod template at spec.replicatedJobs.1.template.spec.template)');
  });

  test('an ImageValidatingPolicy sees the images of every template', async () => {
    const spec = {
      attestors: [],
      matchImageReferences: [{ glob: '*' }],
      validationConfigurations: { mutateDigest: false, verifyDigest: false, required: false },
      validations: [{ expression: "images.containers.all(image, !image.endsWith(':latest'))" }],
    };
    const images = onPods('ImageValidatingPolicy', spec, names);
    expect((await run(images, jobSet('a:1', 'b:1'))).statuses).toEqual(['pass']);
    expect((await run(images, jobSet('a:1', 'b:latest'))).statuses).toEqual(['fail']);
  });

  test('every template is mutated', async () => {
    const { patched } = await run(onPods('MutatingPolicy', { mutations: [PRIORITY] }, names), jobSet('a:1', 'b:1'));
    expect(patched.spec.replicatedJobs.map((job) => job.template.spec.template)).toEqual(
      ['a:1', 'b:1'].map((image) => ({ spec: { ...template(image).spec, priorityClassName: 'low' } })),
    );
  });

  test.each([
    [validating('true', ['deploymnets']), 'did you mean "deployments"'],
    [validating('true', ['rollouts']), 'resource.version.group'],
    [
      policy('ValidatingPolicy', { ...validating('true', names).spec, matchConstraints: on('configmaps') }),
      'match only v1 pods',
    ],
  ])('controllers that would not be covered make the policy invalid: %#', (value, fix) => {
    expect(load(value).diagnostics).toMatchObject([{ severity: 'error', fix: expect.stringContaining(fix) }]);
  });
});

test.each([
  [{ enabled: false }, []],
  [{ enabled: false, controllers: ['deployments'] }, []],
  [{ enabled: true }, ['fail']],
])('podControllers %j decides whether a Deployment is judged', async (podControllers, statuses) => {
  const checked = onPods('ValidatingPolicy', { validations: [{ expression: 'false' }], autogen: { podControllers } });
  expect((await run(checked, deployment())).statuses).toEqual(statuses);
});
