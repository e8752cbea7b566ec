import { describe, expect, test } from 'vitest';
import { binding, conditions, configMap, deployment, on, policy, run } from './harness.ts';

const paramKind = { apiVersion: 'v1', kind: 'ConfigMap' };
const labels = { limit: 'yes' };
const existing = [configMap('loose', { max: '9' }, { labels }), configMap('tight', { max: '1' }, { labels })];
const object = configMap('a', { n: '5' });
const WITHIN_LIMIT = 'int(object.data.n) <= int(params.data.max)';

describe('ValidatingAdmissionPolicy', () => {
  const KIND = 'ValidatingAdmissionPolicy';
  const checking = (validation, spec = {}) => policy(KIND, { validations: [validation], ...spec });

  test('each binding that matches gives a result with its own actions', async () => {
    const bindings = [
      binding(KIND, { validationActions: ['Deny'] }),
      binding(KIND, { validationActions: ['Warn'] }, 'c'),
      binding(KIND, { validationActions: ['Deny'], matchResources: on('pods') }, 'd'),
      binding(KIND, { validationActions: ['Deny'], policyName: 'other' }, 'e'),
    ];
    expect((await run([checking({ expression: ' false ' }), ...bindings], object)).results).toMatchObject([
      { outcome: { message: 'failed expression: false', properties: { binding: 'b' } }, actions: { deny: true } },
      { outcome: { properties: { binding: 'c' } }, actions: { deny: false, warn: true } },
    ]);
  });

  test('a rule that names no operation covers them all', async () => {
    const loose = checking({ expression: 'false' }, { matchConstraints: on('configmaps', '', []) });
    expect((await run(loose, object)).statuses).toEqual(['fail']);
  });

  test('with no binding it reports and does not deny', async () => {
    const { results } = await run(checking({ expression: 'false' }), object);
    expect(results).toMatchObject([{ outcome: { status: 'fail' }, actions: { deny: false } }]);
  });

  test.each([
    [{ name: 'loose' }, 'pass'],
    [{ selector: { matchLabels: labels } }, 'fail'],
    [{ name: 'absent', parameterNotFoundAction: 'Deny' }, 'error'],
    [{ name: 'absent', parameterNotFoundAction: 'Allow' }, 'pass'],
  ])('the parameters %j give %s', async (paramRef, status) => {
    const values = [
      checking({ expression: WITHIN_LIMIT }, { paramKind }),
      binding(KIND, { paramRef, validationActions: ['Deny'] }),
    ];
    expect((await run(values, object, { existing })).statuses).toEqual([status]);
  });

  test("a fault is an error in the API server's words", async () => {
    const variables = [{ name: 'v', expression: 'object.nope' }];
    expect((await run(checking({ expression: 'variables.v == 1' }, { variables }), object)).outcome).toMatchObject({
      status: 'error',
      message: `expression 'variables.v == 1' resulted in error: composited variable "v" fails to evaluate: no such key: nope`,
    });
  });

  test.each(["'a\\nb'", "' '", 'string(object.nope)'])(
    'the messageExpression %s falls back',
    async (messageExpression) => {
      expect(
        (await run(checking({ expression: 'false', message: 'fixed', messageExpression }), object)).outcome.message,
      ).toBe('fixed');
    },
  );
});

describe('MutatingAdmissionPolicy', () => {
  const KIND = 'MutatingAdmissionPolicy';
  const appending = (text) =>
    policy(KIND, {
      paramKind,
      reinvocationPolicy: 'Never',
      mutations: [
        {
          patchType: 'ApplyConfiguration',
          applyConfiguration: { expression: `Object{data: {'n': object.data.n + ${text}}}` },
        },
      ],
    });
  const bound = binding(KIND, { paramRef: { selector: { matchLabels: labels } } });

  test('runs once for each parameter', async () => {
    expect((await run([appending('params.data.max'), bound], object, { existing })).patched.data.n).toBe('591');
  });

  test('runs once with the list where it reads params.items', async () => {
    expect((await run([appending('params.items[1].data.max'), bound], object, { existing })).patched.data.n).toBe('51');
  });

  test('with no binding it changes files, and no admission', async () => {
    expect((await run(appending("'0'"), object)).patched.data.n).toBe('50');
    expect((await run(appending("'0'"), object, { trigger: 'admission' })).patched).toBe(object);
  });
});

describe('validate.cel', () => {
  const classic = (cel, rule = {}, kind = 'ConfigMap') => ({
    apiVersion: 'kyverno.io/v1',
    kind: 'ClusterPolicy',
    metadata: { name: 'p' },
    spec: {
      rules: [
        { name: 'r', match: { any: [{ resources: { kinds: [kind] } }] }, validate: { message: 'no', cel }, ...rule },
      ],
    },
  });

  test("a validation with no message takes the rule's", async () => {
    expect((await run(classic({ expressions: [{ expression: 'false' }] }), object)).outcome.message).toBe('no');
  });

  test('a fault is a failure that carries it', async () => {
    expect((await run(classic({ expressions: [{ expression: 'object.nope == 1' }] }), object)).outcome).toMatchObject({
      status: 'fail',
      message: "expression 'object.nope == 1' resulted in error: no such key: nope",
    });
  });

  test.each([
    ['loose', 'skip'],
    ['tight', 'fail'],
  ])('celPreconditions read the parameter %s', async (name, status) => {
    const cel = {
      paramKind,
      paramRef: { name, parameterNotFoundAction: 'Deny' },
      expressions: [{ expression: WITHIN_LIMIT }],
    };
    const celPreconditions = conditions("params.data.max != '9'");
    expect((await run(classic(cel, { celPreconditions }), object, { existing })).statuses).toEqual([status]);
  });

  test('a rule on Pods checks their controllers', async () => {
    const onPods = classic({ expressions: [{ expression: 'object.spec.containers.size() == 1' }] }, {}, 'Pod');
    expect((await run(onPods, deployment())).outcome.message).toBe("Validation rule 'autogen-r' passed.");
  });
});
