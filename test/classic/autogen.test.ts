import { describe, expect, test } from 'vitest';
import { outcomes, pod, policy, run, saying, statuses, yaml } from './harness.ts';

const template = { spec: pod().spec };
const workload = (apiVersion, kind, spec, namespace = 'shop') => ({
  apiVersion,
  kind,
  metadata: { name: 'web', namespace },
  spec,
});
const deployment = (namespace) => workload('apps/v1', 'Deployment', { template }, namespace);
const cronJob = (namespace) => workload('batch/v1', 'CronJob', { jobTemplate: { spec: { template } } }, namespace);

describe.each([deployment, cronJob])('a template has the name and namespace of its workload: %#', (make) => {
  test.each([
    ['pattern: {metadata: {namespace: "!default"}}', 'pass', 'fail'],
    ['anyPattern: [{metadata: {namespace: shop, name: "web*"}}]', 'pass', 'fail'],
    ['pattern: {metadata: {(namespace): default}, spec: {hostPID: true}}', 'skip', 'fail'],
    ['pattern: {metadata: {<(namespace): default}, spec: {hostPID: true}}', 'skip', 'fail'],
    [
      'deny: {conditions: {all: [{key: "{{ request.object.metadata | namespace }}", operator: Equals, value: default}]}}',
      'pass',
      'fail',
    ],
    [
      'cel: {expressions: [{expression: "!has(object.metadata.labels) && object.metadata.namespace == \'shop\'"}]}',
      'pass',
      'fail',
    ],
  ])('%s', (validate, ...wanted) => {
    const rule = policy({ validate: yaml(validate) });
    expect(['shop', 'default'].flatMap((namespace) => statuses(run(rule, make(namespace))))).toEqual(wanted);
  });

  test('in variables', () => {
    const rule = policy(saying('{{ request.object.metadata.namespace }}/{{ request.object.metadata.name }}'));
    expect(outcomes(run(rule, make()))[0].message).toBe('shop/web');
  });
});

test('a merge is conditional on the namespace, and writes none into the template', () => {
  const rule = policy({
    mutate: { patchStrategicMerge: yaml('{metadata: {(namespace): shop}, spec: {hostname: h}}') },
  });
  expect(run(rule, deployment()).patched.spec.template).toEqual({ spec: { ...template.spec, hostname: 'h' } });
  expect(statuses(run(rule, deployment('default')))).toEqual(['skip']);
});

test('a custom workload that the annotation names has images and Pod Security', () => {
  const annotations = { 'pod-policies.kyverno.io/autogen-controllers': 'Rollout' };
  const rollout = workload('argoproj.io/v1alpha1', 'Rollout', {
    template: { spec: { ...template.spec, hostPID: true } },
  });
  const [named] = outcomes(run(policy(saying('{{ images.containers.app.tag }}'), {}, { annotations }), rollout));
  expect(named.message).toBe('1.27');
  const baseline = { validate: { podSecurity: { level: 'baseline', version: 'latest' } } };
  expect(statuses(run(policy(baseline, {}, { annotations }), rollout))).toEqual(['fail']);
});
