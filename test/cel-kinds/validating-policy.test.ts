import { describe, expect, test } from 'vitest';
import { conditions, configMap, deployment, load, namespace, on, pod, policy, run, runOnPayload } from './harness.ts';

const checking = (expression, spec = {}) => policy('ValidatingPolicy', { validations: [{ expression }], ...spec });

describe('validations', () => {
  test('the first that fails gives its message, index and annotations', async () => {
    const spec = {
      variables: [{ name: 'size', expression: 'object.data.size()' }],
      validations: [
        { expression: 'true' },
        {
          expression: 'variables.size > 1',
          messageExpression: "'only ' + string(variables.size)",
          reason: 'Forbidden',
        },
        { expression: 'false', message: 'later' },
      ],
      auditAnnotations: [{ key: 'who', valueExpression: 'request.userInfo.username' }],
    };
    const { outcome, results } = await run(policy('ValidatingPolicy', spec), configMap('a', { one: '1' }));
    expect(outcome).toMatchObject({ status: 'fail', message: 'only 1', reason: 'Forbidden' });
    expect(outcome.properties).toEqual({ 'cel.validationIndex': '1', who: 'ada' });
    expect(results[0].actions.deny).toBe(true);
  });

  test('a fault is an error, which an audit policy does not deny', async () => {
    const { outcome, results } = await run(checking('object.nope == 1', { validationActions: ['Audit'] }), configMap());
    expect(outcome).toMatchObject({ status: 'error', message: 'error: no such key: nope' });
    expect(results[0].actions.deny).toBe(false);
  });

  test('an ignored error does not hide a later failure', async () => {
    const validations = [{ expression: 'object.nope == 1' }, { expression: 'false' }];
    const { results } = await run(policy('ValidatingPolicy', { failurePolicy: 'Ignore', validations }), configMap());
    expect(results).toMatchObject([{ outcome: { status: 'fail' }, actions: { deny: true } }]);
  });

  test('a variable that is not read is not evaluated', async () => {
    const variables = [{ name: 'broken', expression: 'object.nope' }];
    expect((await run(checking('true', { variables }), configMap())).statuses).toEqual(['pass']);
  });

  test.each([
    [['false', 'object.nope == 1'], 'Fail', 'skip'],
    [['object.nope == 1', 'false'], 'Fail', 'skip'],
    [['object.nope == 1', 'true'], 'Fail', 'error'],
    [['object.nope == 1'], 'Ignore', 'skip'],
  ])('matchConditions %j under %s give %s', async (expressions, failurePolicy, status) => {
    const checked = checking('false', { matchConditions: conditions(...expressions), failurePolicy });
    expect((await run(checked, configMap())).statuses).toEqual([status]);
  });

  test('on DELETE, object is null', async () => {
    const guard = checking("object == null && oldObject.metadata.name != 'keep'", {
      matchConstraints: on('configmaps', '', ['DELETE']),
    });
    const admission = { operation: 'DELETE', object: null, oldObject: configMap('keep') };
    expect((await run(guard, configMap('keep'), { admission })).statuses).toEqual(['fail']);
  });
});

describe('loading', () => {
  test.each([
    ['request.userInfo.usrname == "a"', 'usrname'],
    ['objet.data == 1', 'objet'],
    ['1 + 2', '1 + 2'],
  ])('%s is refused, with the fault underlined', (expression, underlined) => {
    const { policies, diagnostics } = load(checking(expression));
    expect(policies[0].rules[0].broken).toBeDefined();
    expect(diagnostics).toHaveLength(1);
    expect(diagnostics[0].path).toEqual(['spec', 'validations', 0, 'expression']);
    expect(expression.slice(diagnostics[0].span.start, diagnostics[0].span.end)).toContain(underlined);
  });

  test.each([
    [{ matchConstraints: {} }, 'at least one resource rule'],
    [{ evaluation: { mode: 'Json' } }, 'the mode must be one of'],
    [
      {
        matchConstraints: {
          resourceRules: [
            { apiGroups: Array(30).fill('a'), apiVersions: Array(30).fill('a'), resources: Array(30).fill('a') },
          ],
        },
      },
      'limit of 10000',
    ],
  ])('a spec that cannot be enforced is refused: %#', (spec, message) => {
    const { policies, diagnostics } = load(checking('true', spec));
    expect(policies[0].rules[0].broken).toBeDefined();
    expect(diagnostics[0].message).toContain(message);
  });

  test('one expression is checked against the variables of each policy', () => {
    const withVariable = (expression) => checking('variables.v > 1', { variables: [{ name: 'v', expression }] });
    expect(
      load([withVariable('2'), withVariable("'a'"), checking('variables.v > 1')]).policies.map(
        ({ rules }) => !rules[0].broken,
      ),
    ).toEqual([true, false, false]);
  });

  test('a webhook is given only the conditions that the API server can evaluate', () => {
    const matchConditions = conditions('request.name != "a"', 'namespaceObject != null', 'globalContext.Get("a") == 1');
    expect(load(checking('true', { matchConditions })).policies[0].webhook.matchConditions).toEqual([
      matchConditions[0],
    ]);
  });
});

describe('matchConstraints', () => {
  const rule = on('configmaps').resourceRules[0];
  const prod = { matchLabels: { env: 'prod' } };

  test.each([
    ['another operation', { resourceRules: [{ ...rule, operations: ['DELETE'] }] }, {}, false],
    ['a name', { resourceRules: [{ ...rule, resourceNames: ['settings'] }] }, {}, true],
    ['another name', { resourceRules: [{ ...rule, resourceNames: ['other'] }] }, {}, false],
    ['the cluster scope', { resourceRules: [{ ...rule, scope: 'Cluster' }] }, {}, false],
    ['a subresource under *', on('*'), { subResource: 'status' }, false],
    ['a subresource under */*', on('*/*'), { subResource: 'status' }, true],
    ['an exclusion', { ...on('*'), excludeResourceRules: [rule] }, {}, false],
    ['labels of the namespace', { ...on('configmaps'), namespaceSelector: prod }, {}, true],
    ['labels of another namespace', { ...on('configmaps'), namespaceSelector: prod }, { namespace: 'lab' }, false],
    ['labels that the object lacks', { ...on('configmaps'), objectSelector: prod }, {}, false],
    [
      'labels that an update removes',
      { ...on('configmaps'), objectSelector: prod },
      { operation: 'UPDATE', oldObject: configMap('settings', {}, { labels: { env: 'prod' } }) },
      true,
    ],
  ])('%s', async (_, matchConstraints, admission, matches) => {
    const existing = [namespace('shop', { env: 'prod' })];
    const { statuses } = await run(checking('false', { matchConstraints }), configMap(), { admission, existing });
    expect(statuses).toEqual(matches ? ['fail'] : []);
  });

  test('a namespace that cannot be read is an error, not a mismatch', async () => {
    const ports = { getResource: () => Promise.reject(new Error('down')) };
    const matchConstraints = { ...on('configmaps'), namespaceSelector: prod };
    expect((await run(checking('true', { matchConstraints }), configMap(), { ports })).statuses).toEqual(['error']);
  });
});

describe('autogen', () => {
  const expression = "object.metadata.namespace == 'shop' && object.spec.containers.all(c, c.image != 'app:1')";
  const onPods = (spec = {}) => checking(expression, { matchConstraints: on('pods'), ...spec });

  test('a policy on Pods checks the templates of their controllers', async () => {
    const cronJob = { ...deployment(), apiVersion: 'batch/v1', kind: 'CronJob', spec: { jobTemplate: deployment() } };
    for (const object of [pod(), deployment(), cronJob])
      expect((await run(onPods(), object)).statuses).toEqual(['fail']);
    expect((await run(onPods(), deployment({ containers: [] }))).statuses).toEqual(['pass']);
  });

  test('a condition reaches the webhook once for each family, guarded by kind', () => {
    const { matchConditions } = load(onPods({ matchConditions: conditions('has(object.spec.a)') })).policies[0].webhook;
    expect(matchConditions.map(({ name }) => name)).toEqual([
      'autogen-c0',
      'autogen-cronjobs-c0',
      'autogen-defaults-c0',
    ]);
    expect(matchConditions[1].expression).toBe(
      "!((object.apiVersion == 'batch/v1' && object.kind =='CronJob')) || (has(object.spec.jobTemplate.spec.template.spec.a))",
    );
  });

  test('only the controllers that are named', async () => {
    const some = onPods({ autogen: { podControllers: { controllers: ['jobs'] } } });
    expect((await run(some, deployment())).statuses).toEqual([]);
    expect(load(some).policies[0].rules[1].autogen.defaults.targets).toMatchObject([{ kind: 'Job' }]);
  });
});

describe('payloads', () => {
  const inMode = (mode, ...expressions) =>
    policy('ValidatingPolicy', {
      matchConstraints: undefined,
      evaluation: { mode },
      validations: expressions.map((expression) => ({ expression })),
    });

  test('JSON of any shape', async () => {
    expect((await runOnPayload(inMode('JSON', 'object.all(n, n < 3)'), [1, 2])).statuses).toEqual(['pass']);
    expect((await runOnPayload(inMode('JSON', 'object.all(n, n < 3)'), [3])).statuses).toEqual(['fail']);
  });

  test.each([
    [{ header: { Role: ['guest'] } }, 'fail', 'request denied, reason: guests'],
    [{ body: btoa('hello') }, 'pass', 'request allowed'],
    [{}, 'skip', 'request does not match'],
  ])('HTTP: the first answer decides for %j', async (attributes, status, message) => {
    const gate = inMode(
      'HTTP',
      "'guest' in object.attributes.Header('role') ? http.Denied('guests').Response() : null",
      "string(object.attributes.body) == 'hello' ? http.Allowed().Response() : null",
    );
    expect((await runOnPayload(gate, { attributes }, 'HTTP')).outcome).toMatchObject({ status, message });
  });

  test('Envoy: fields are read by their protobuf names', async () => {
    const gate = inMode(
      'Envoy',
      `object.attributes.context_extensions.?zone.orValue('') == 'in' && object.attributes.request.http.path == ''
        ? envoy.Allowed().WithHeader('a', 'b').Response() : envoy.Denied(403).WithBody('no').Response()`,
    );
    expect((await runOnPayload(gate, { attributes: { contextExtensions: { zone: 'in' } } }, 'Envoy')).statuses).toEqual(
      ['pass'],
    );
    expect((await runOnPayload(gate, {}, 'Envoy')).outcome.message).toBe('request denied with status code 403');
  });

  test.each([
    ['Envoy', 'jwt.Decode'],
    ['Envoy', 'mcp.Parse'],
    ['HTTP', 'jwks.Fetch'],
  ])('%s: %s is refused on load, by its name', (mode, name) => {
    const { diagnostics } = load(inMode(mode, `${name}('a')`));
    expect(diagnostics).toMatchObject([{ severity: 'error', message: `${name} is not supported` }]);
  });
});

test('a trace holds the match, each variable read and each test with its values', async () => {
  const spec = { variables: [{ name: 'wanted', expression: "'x'" }], matchConditions: conditions('true') };
  const { traces } = await run(checking('object.metadata.name == variables.wanted', spec), configMap(), {
    trace: true,
  });
  expect(traces[0].events).toMatchObject([
    { step: 'match', held: true },
    { step: 'precondition', held: true },
    { step: 'variable', values: { 'variables.wanted': 'x' } },
    {
      step: 'condition',
      held: false,
      path: ['spec', 'validations', 0, 'expression'],
      values: { 'object.metadata.name': 'settings' },
    },
  ]);
});
