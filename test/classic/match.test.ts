import { describe, expect, test } from 'vitest';
import { parseKindSelector } from '../../src/kube/kind-selector.ts';
import { compiled, outcomes, pod, PODS, policy, run, saying, statuses, yaml } from './harness.ts';

const matches = (rule, object, options) => statuses(run(policy(saying('no', rule)), object, options)).length > 0;
const pods = (resources, rest) => ({ match: { any: [{ resources: { kinds: ['Pod'], ...resources }, ...rest }] } });

test.each([
  ['Pod', '*/*/Pod/'],
  ['v1/Pod', '*/v1/Pod/'],
  ['Pod/exec', '*/*/Pod/exec'],
  ['Pod.exec', '*/*/Pod/exec'],
  ['*/scale', '*/*/*/scale'],
  ['*/*', '*/*/*/*'],
  ['apps/*/Deployment', 'apps/*/Deployment/'],
  ['v1/Pod/status', '*/v1/Pod/status'],
  ['example.io/v1/Widget/status', 'example.io/v1/Widget/status'],
])('the kind %s is %s', (text, wanted) => {
  expect(Object.values(parseKindSelector(text)).join('/')).toBe(wanted);
});

describe('match', () => {
  const object = pod({}, { labels: { 'team/name': 'a' }, annotations: { note: 'hello' } });

  test.each([
    [{ names: ['w*'] }, true],
    [{ names: ['x'] }, false],
    [{ namespaces: ['sh?p'] }, true],
    [{ namespaces: ['bank'] }, false],
    [{ annotations: { 'n*': 'h*' } }, true],
    [{ selector: { matchLabels: { 'team/*': 'a' } } }, true],
    [{ selector: { matchExpressions: [{ key: 'team/name', operator: 'NotIn', values: ['a'] }] } }, false],
    [{ operations: ['UPDATE'] }, false],
  ])('%j is %s', (resources, wanted) => {
    expect(matches(pods(resources), object)).toBe(wanted);
  });

  test('exclude takes out what all its fields describe', () => {
    expect(matches({ exclude: { resources: { namespaces: ['shop'], names: ['web'] } } }, object)).toBe(false);
    expect(matches({ exclude: { resources: { namespaces: ['shop'], names: ['api'] } } }, object)).toBe(true);
  });

  test('subjects and roles', () => {
    const ports = { roles: () => ({ roles: [], clusterRoles: ['admin'] }) };
    expect(matches(pods({}, { subjects: [{ kind: 'User', name: 'd*' }] }), object)).toBe(true);
    expect(matches(pods({}, { subjects: [{ kind: 'Group', name: 'dev' }] }), object)).toBe(false);
    expect(matches(pods({}, { clusterRoles: ['admin'] }), object, { ports })).toBe(true);
    expect(matches(pods({}, { roles: ['shop:admin'] }), object, { ports })).toBe(false);
  });

  test('a namespace that cannot be read is an error, and not a mismatch', async () => {
    const rule = saying('no', pods({ namespaceSelector: { matchLabels: { tier: 'prod' } } }));
    const getResource = () => Promise.reject(new Error('unreachable'));
    const { results } = await run(policy(rule, { validationFailureAction: 'Enforce' }), object, {
      ports: { getResource },
    });
    expect(results).toMatchObject([{ outcome: { status: 'error' }, actions: { deny: true } }]);
  });

  test('a Pod rule covers ephemeral containers and no other subresource', () => {
    expect(matches({}, object, { admission: { operation: 'UPDATE', subResource: 'ephemeralcontainers' } })).toBe(true);
    expect(matches({}, object, { admission: { operation: 'UPDATE', subResource: 'status' } })).toBe(false);
  });

  test('a Policy sees only its own namespace', () => {
    expect(statuses(run(policy(saying('no'), {}, { namespace: 'bank' }), object))).toEqual([]);
    expect(statuses(run(policy(saying('no'), {}, { namespace: 'shop' }), object))).toEqual(['fail']);
  });
});

describe('autogen', () => {
  const validate = { message: '{{ request.object.spec.containers[0].name }}', pattern: { spec: { hostPID: false } } };
  const names = (document) => compiled(document).policies[0].rules.map(({ name }) => name);

  test('a CronJob is judged by its template', () => {
    const cronJob = yaml('{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}');
    cronJob.spec = { jobTemplate: { spec: { template: pod() } } };
    expect(outcomes(run(policy({ validate }), cronJob))[0].message).toBe(
      'validation error: app. rule autogen-cronjob-check failed at path /spec/jobTemplate/spec/template/spec/hostPID/',
    );
  });

  test('the rule for CronJobs leaves alone a controller that the source names', () => {
    const match = { any: ['Pod', 'Deployment'].map((kind) => ({ resources: { kinds: [kind] } })) };
    const deployment = { ...pod(), apiVersion: 'apps/v1', kind: 'Deployment' };
    const { results } = run(policy({ validate, match }), deployment);
    expect(results.map(({ rule }) => rule.name)).toEqual(['check', 'autogen-check']);
  });

  test('an annotation or a filter by name narrows it', () => {
    const annotated = (value) =>
      policy({ validate }, {}, { annotations: { 'pod-policies.kyverno.io/autogen-controllers': value } });
    expect(names(annotated('Deployment'))).toEqual(['check', 'autogen-check']);
    expect(names(annotated('none'))).toEqual(['check']);
    expect(names(policy({ validate, ...pods({ names: ['web'] }) }))).toEqual(['check']);
  });
});

describe('exceptions', () => {
  const exception = (spec) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'allow', namespace: 'waivers' },
    spec: { exceptions: [{ policyName: 'sample', ruleNames: ['a'] }], match: PODS, ...spec },
  });
  const rules = policy(['a', 'b'].map((name) => saying('no', { name })));

  test('lift only the rules that they name', () => {
    expect(outcomes(run([rules, exception()], pod()))).toMatchObject([
      { status: 'skip', exceptions: ['waivers/allow'] },
      { status: 'fail' },
    ]);
  });

  test('count only from allowed namespaces', () => {
    expect(statuses(run([rules, exception()], pod(), { options: { exceptionNamespaces: ['thyra'] } }))).toEqual([
      'fail',
      'fail',
    ]);
  });

  test('for a Pod Security control lift nothing else', () => {
    expect(statuses(run([rules, exception({ podSecurity: [{ controlName: 'Host Namespaces' }] })], pod()))).toEqual([
      'fail',
      'fail',
    ]);
  });

  test('do not apply where their conditions lack a field', () => {
    const conditions = { all: [{ key: '{{ request.object.metadata.labels.team }}', operator: 'Equals', value: 'a' }] };
    expect(statuses(run([rules, exception({ conditions })], pod()))[0]).toBe('fail');
    expect(statuses(run([rules, exception({ conditions })], pod({}, { labels: { team: 'a' } })))[0]).toBe('skip');
  });
});
