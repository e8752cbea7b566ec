import { describe, expect, test } from 'vitest';
import {
  conditions,
  configMap,
  deployment,
  exception,
  namespace,
  on,
  pod,
  policy,
  run,
  runOnPayload,
} from './harness.ts';

const merge = (expression) => ({ patchType: 'ApplyConfiguration', applyConfiguration: { expression } });
const patch = (expression) => ({ patchType: 'JSONPatch', jsonPatch: { expression } });
const mutating = (mutations, spec = {}, kind = 'MutatingPolicy') =>
  policy(kind, { mutations: [mutations].flat(), ...spec });
const onPods = (mutations, spec = {}) => mutating(mutations, { matchConstraints: on('pods'), ...spec });
const withContainers = (items) => merge(`Object{spec: Object.spec{containers: [${items}]}}`);
const CONTAINER = 'Object.spec.containers';

describe('ApplyConfiguration', () => {
  const two = pod({
    containers: [
      { name: 'a', image: 'a', ports: [{ containerPort: 80, protocol: 'TCP' }] },
      { name: 'b', image: 'b' },
    ],
  });

  test('merges list items by their keys, with defaults, and shares the rest', async () => {
    const change = withContainers(
      `${CONTAINER}{name: 'a', ports: [${CONTAINER}.ports{containerPort: 80, name: 'web'}]}`,
    );
    const { patched } = await run(onPods(change), two);
    expect(patched.spec.containers[0].ports).toEqual([{ containerPort: 80, protocol: 'TCP', name: 'web' }]);
    expect(patched.spec.containers[1]).toBe(two.spec.containers[1]);
    expect(two.spec.containers[0].ports[0].name).toBeUndefined();
  });

  test.each([
    [['new'], ['a', 'b', 'new']],
    [
      ['new', 'a'],
      ['new', 'a', 'b'],
    ],
    [
      ['b', 'a'],
      ['a', 'b'],
    ],
  ])('orders the items %j as %j', async (names, expected) => {
    const { patched } = await run(onPods(withContainers(names.map((name) => `${CONTAINER}{name: '${name}'}`))), two);
    expect(patched.spec.containers.map(({ name }) => name)).toEqual(expected);
  });

  test('leaves the very same object when nothing changes', async () => {
    expect((await run(onPods(withContainers(`${CONTAINER}{name: 'b', image: 'b'}`)), two)).patched).toBe(two);
  });

  test.each([
    [`${CONTAINER}{name: 'a', args: ['x']}`, 'may not mutate atomic'],
    [`${CONTAINER}{name: 'a', imag: 'x'}`, 'imag: field not declared'],
    [`${CONTAINER}{name: 'a', image: 1}`, 'expected string'],
    [`${CONTAINER}{name: 'a'}, ${CONTAINER}{name: 'a'}`, 'duplicate entries'],
  ])('refuses %s', async (items, message) => {
    const { outcome, patched } = await run(onPods(withContainers(items)), two);
    expect(outcome).toMatchObject({ status: 'error', message: expect.stringContaining(message) });
    expect(patched).toBe(two);
  });

  test('replaces an atomic list under useServerSideApply', async () => {
    const change = onPods(withContainers(`${CONTAINER}{name: 'a', args: ['x']}`), {
      evaluation: { useServerSideApply: true },
    });
    expect((await run(change, two)).patched.spec.containers[0].args).toEqual(['x']);
  });

  test("uses a custom resource's schema, and Kubernetes' for its metadata", async () => {
    const parts = { type: 'array', 'x-kubernetes-list-type': 'set', items: { type: 'string' } };
    const ports = { customSchema: async () => ({ type: 'object', properties: { parts } }) };
    const widget = {
      apiVersion: 'a.test/v1',
      kind: 'Widget',
      metadata: { name: 'w', finalizers: ['a'] },
      parts: ['a'],
    };
    const change = merge("Object{metadata: Object.metadata{finalizers: ['b']}, parts: ['b']}");
    const { patched } = await run(mutating(change, { matchConstraints: on('widgets', 'a.test') }), widget, { ports });
    expect(patched).toMatchObject({ metadata: { finalizers: ['a', 'b'] }, parts: ['a', 'b'] });
  });

  test.each([
    `Object{spec: Object.spec{hostname: object.spec.containers[0].name + '}'}}`,
    `true ? Object{spec: Object.spec{hostname: object.spec.containers[0].name + '}'}} : Object{}`,
  ])('moves to the template of a controller: %s', async (expression) => {
    expect((await run(onPods(merge(expression)), deployment())).patched.spec.template.spec.hostname).toBe('app}');
  });
});

describe('JSONPatch', () => {
  const set = (key, value) =>
    patch(`[JSONPatch{op: 'add', path: '/data/' + jsonpatch.escapeKey('${key}'), value: ${value}}]`);

  test('each mutation sees what the last made', async () => {
    const { patched } = await run(mutating([set('a/b', "'1'"), set('c', "object.data['a/b'] + '2'")]), configMap());
    expect(patched.data).toEqual({ 'a/b': '1', c: '12' });
  });

  test('a test that fails leaves out the whole patch', async () => {
    const guarded = patch(
      "[JSONPatch{op: 'add', path: '/data/a', value: '1'}, JSONPatch{op: 'test', path: '/kind', value: 'Pod'}]",
    );
    expect(await run(mutating(guarded), configMap())).toMatchObject({ statuses: ['pass'], patched: configMap() });
  });

  test('an error undoes the earlier mutations and denies', async () => {
    const { results, patched } = await run(
      mutating([set('a', "'1'"), patch("[JSONPatch{op: 'remove', path: '/x/y'}]")]),
      configMap(),
    );
    expect(results).toMatchObject([{ outcome: { status: 'error' }, actions: { deny: true } }]);
    expect(patched).toEqual(configMap());
  });

  test.each([
    ['IfNeeded', { copy: '1', late: '1' }],
    ['Never', { copy: '', late: '1' }],
  ])('reinvocationPolicy %s', async (reinvocationPolicy, data) => {
    const first = mutating(set('copy', "object.data.?late.orValue('')"), { reinvocationPolicy });
    const second = { ...mutating(set('late', "'1'")), metadata: { name: 'q' } };
    expect((await run([first, second], configMap())).patched.data).toEqual(data);
  });
});

test('JSON mode changes a payload', async () => {
  const mutations = [
    merge('Object{limits: Object.limits{cpu: 2}}'),
    patch("[JSONPatch{op: 'remove', path: '/debug'}]"),
  ];
  const inJson = mutating(mutations, { matchConstraints: undefined, evaluation: { mode: 'JSON' } });
  expect((await runOnPayload(inJson, { debug: true, limits: { disk: 1 } })).patched).toEqual({
    limits: { disk: 1, cpu: 2 },
  });
});

describe('existing resources', () => {
  const existing = [
    namespace('shop', { env: 'prod' }),
    configMap('a'),
    configMap('b'),
    configMap('c', {}, { namespace: 'lab' }),
  ];
  const mark = merge("Object{data: {'by': string(request.name)}}");
  const targeting = (targetMatchConstraints, spec = {}, kind = 'MutatingPolicy', mutation = mark) =>
    mutating(
      mutation,
      {
        matchConstraints: on('pods'),
        evaluation: { mutateExisting: { enabled: true } },
        targetMatchConstraints,
        ...spec,
      },
      kind,
    );
  const changed = ({ outcomes }) =>
    outcomes
      .filter(({ status, target }) => status === 'pass' && target)
      .map(({ target }) => [target.after.metadata.name, target.after.data.by]);

  test('a trigger changes the targets that are selected, and is left alone', async () => {
    const constraints = { ...on('configmaps'), namespaceSelector: { matchLabels: { env: 'prod' } } };
    const targetMatchConditions = conditions("object.metadata.name != 'b'");
    const evaluation = await run(targeting(constraints, { targetMatchConditions }), pod(), { existing });
    expect(changed(evaluation)).toEqual([['a', 'web']]);
    expect(evaluation.patched).toEqual(pod());
  });

  test('with no targets named, the match conditions choose them', async () => {
    const spec = {
      matchConstraints: on('configmaps'),
      matchConditions: conditions("object.metadata.name in ['a', 'new']"),
    };
    const evaluation = await run(targeting(undefined, spec), configMap('new'), { existing });
    expect(changed(evaluation).map(([name]) => name)).toEqual(['a']);
  });

  test('an exception is about the target', async () => {
    const spared = exception('MutatingPolicy', { matchConditions: conditions("object.metadata.name == 'b'") });
    const { statuses } = await run([targeting(on('configmaps')), spared], pod(), { existing });
    expect(statuses).toEqual(['pass', 'skip', 'pass']);
  });

  test('an expression chooses targets, and a rule names their subresource', async () => {
    const constraints = {
      ...on('configmaps/status'),
      expression: "resource.get('v1', 'configmaps', object.metadata.namespace, 'b')",
    };
    const { outcomes } = await run(targeting(constraints), pod(), { existing });
    expect(outcomes).toMatchObject([{ target: { before: configMap('b'), subresource: 'status' } }]);
  });

  test('in a scan, each resource is its own target', async () => {
    const scanned = await run(targeting(on('configmaps')), configMap('a'), { existing, trigger: 'background' });
    expect(changed(scanned)).toEqual([['a', 'a']]);
  });

  test('a namespaced policy reaches no target in another namespace', async () => {
    const KIND = 'NamespacedMutatingPolicy';
    expect(
      changed(await run(targeting(on('configmaps'), {}, KIND), pod(), { existing })).map(([name]) => name),
    ).toEqual(['a', 'b']);
    const madeUp = { expression: `json.unmarshal('${JSON.stringify(existing[3])}')` };
    expect((await run(targeting(madeUp, {}, KIND), pod(), { existing })).statuses).toEqual(['error']);
    const moved = patch("[JSONPatch{op: 'replace', path: '/metadata/namespace', value: 'lab'}]");
    expect((await run(targeting(on('configmaps'), {}, KIND, moved), pod(), { existing })).statuses).toEqual([
      'error',
      'error',
    ]);
  });
});
