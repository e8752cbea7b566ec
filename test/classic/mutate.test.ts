import { describe, expect, test } from 'vitest';
import { outcomes, pod, policy, run, statuses, yaml } from './harness.ts';

const containers = [
  { name: 'a', image: 'x:latest' },
  { name: 'b', image: 'y:1', imagePullPolicy: 'Never' },
];
const merging = (text) => policy({ mutate: { patchStrategicMerge: yaml(text) } });
const patching = (patchesJson6902) => policy({ mutate: { patchesJson6902 } });

describe('patchStrategicMerge', () => {
  test('merges list items by their key, and shares what it leaves alone', () => {
    const object = pod({ containers });
    const { patched } = run(merging('spec: {containers: [{name: a, tty: true}]}'), object);
    expect(patched.spec.containers).toEqual([{ ...containers[0], tty: true }, containers[1]]);
    expect(patched.spec.containers[1]).toBe(containers[1]);
    expect(patched.metadata).toBe(object.metadata);
  });

  test('a condition picks items, and an addition spares what each has', () => {
    const policies = (text) =>
      run(merging(text), pod({ containers })).patched.spec.containers.map((each) => each.imagePullPolicy);
    expect(policies('spec: {containers: [{(image): "*:latest", imagePullPolicy: Always}]}')).toEqual([
      'Always',
      'Never',
    ]);
    expect(policies('spec: {containers: [{(name): "*", +(imagePullPolicy): Always}]}')).toEqual(['Always', 'Never']);
  });

  test('a global condition decides the whole patch', () => {
    const rule = merging('spec: {containers: [{<(image): "y:*"}], hostname: h}');
    expect(run(rule, pod({ containers })).patched.spec.hostname).toBe('h');
    expect(statuses(run(rule, pod()))).toEqual(['skip']);
  });

  test('null and $patch delete', () => {
    const rule = merging('{metadata: {labels: {a: null}}, spec: {containers: [{name: a, $patch: delete}]}}');
    const { patched } = run(rule, pod({ containers }, { labels: { a: '1', b: '2' } }));
    expect([patched.metadata.labels, patched.spec.containers]).toEqual([{ b: '2' }, [containers[1]]]);
  });

  test('a loop keeps the order of the list', () => {
    const patchStrategicMerge = yaml(
      'spec: {containers: [{name: "{{ element.name }}", image: "mirror/{{ element.image }}"}]}',
    );
    const { patched } = run(
      policy({ mutate: { foreach: [{ list: 'request.object.spec.containers', patchStrategicMerge }] } }),
      pod({ containers }),
    );
    expect(patched.spec.containers.map(({ image }) => image)).toEqual(['mirror/x:latest', 'mirror/y:1']);
  });
});

describe('patchesJson6902', () => {
  test('a bare variable keeps its type, and a quoted one is text', () => {
    const text =
      '- {op: add, path: /spec/priority, value: {{ `3` }}}\n- op: add\n  path: /metadata/labels/n\n  value: "{{ `3` }}"';
    const { patched } = run(patching(text), pod());
    expect([patched.spec.priority, patched.metadata.labels.n]).toEqual([3, '3']);
  });

  test('text from a resource cannot add an operation', () => {
    const note = 'x\n- {op: add, path: /spec/hostPID, value: true}';
    const text =
      '- op: add\n  path: /metadata/annotations/copy\n  value: {{ request.object.metadata.annotations.note }}';
    const { patched } = run(patching(text), pod({}, { annotations: { note } }));
    expect([patched.spec.hostPID, patched.metadata.annotations.copy]).toEqual([undefined, note]);
  });
});

describe('other resources', () => {
  const secret = (name, namespace = 'base') => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, uid: 'u', resourceVersion: '7' },
    data: { k: 'dg==' },
  });

  test('each target has its own outcome', () => {
    const mutate = {
      targets: [{ apiVersion: 'v1', kind: 'Secret', name: 'db-*' }],
      patchStrategicMerge: { metadata: { labels: { by: '{{ request.name }}-{{ target.metadata.name }}' } } },
    };
    const ports = { listResources: () => [secret('db-1'), secret('other'), secret('db-2')] };
    const labels = outcomes(run(policy({ mutate }), pod(), { ports })).map(
      ({ target }) => target.after.metadata.labels.by,
    );
    expect(labels).toEqual(['web-db-1', 'web-db-2']);
  });

  test('a clone has the content of its source and none of its identity', () => {
    const generate = {
      apiVersion: 'v1',
      kind: 'Secret',
      name: 'copy',
      namespace: '{{ request.namespace }}',
      clone: { namespace: 'base', name: 'db' },
    };
    const [{ generated }] = outcomes(
      run(policy({ generate }), pod(), { ports: { getResource: ({ name }) => secret(name) } }),
    );
    const [{ resource }] = generated;
    expect(resource).toMatchObject({
      data: { k: 'dg==' },
      metadata: { labels: { 'generate.kyverno.io/rule-name': 'check' } },
    });
    expect({ ...resource.metadata, labels: undefined }).toEqual({ name: 'copy', namespace: 'shop' });
  });

  test('a missing source is an error, unless only some resources are known', () => {
    const generate = {
      apiVersion: 'v1',
      kind: 'Secret',
      name: 'a',
      namespace: 'shop',
      clone: { namespace: 'base', name: 'db' },
    };
    expect(statuses(run(policy({ generate }), pod()))).toEqual(['error']);
    expect(statuses(run(policy({ generate }), pod(), { ports: { isPartial: true } }))).toEqual(['pass']);
  });

  test.each([
    { generate: { apiVersion: 'v1', kind: 'Secret', name: 'a', namespace: "{{ 'bank' }}", data: {} } },
    { generate: { apiVersion: 'v1', kind: 'Namespace', name: 'a', data: {} } },
    {
      generate: {
        apiVersion: 'v1',
        kind: 'Secret',
        name: 'a',
        namespace: 'shop',
        clone: { namespace: "{{ 'bank' }}", name: 'db' },
      },
    },
    {
      mutate: {
        targets: [{ apiVersion: 'v1', kind: 'Secret', namespace: "{{ 'bank' }}" }],
        patchStrategicMerge: { type: 'a' },
      },
    },
  ])('a namespaced policy is refused %j', (rule) => {
    const ports = { getResource: () => secret('db', 'bank'), listResources: () => [secret('db', 'bank')] };
    expect(statuses(run(policy(rule, {}, { namespace: 'shop' }), pod(), { ports }))).toEqual(['error']);
  });
});

describe('what a patch leaves alone', () => {
  test('a name beside an anchor renames no item', () => {
    const { patched } = run(merging('spec: {containers: [{name: b, +(tty): true}]}'), pod({ containers }));
    expect(patched.spec.containers).toEqual(containers.map((each) => ({ ...each, tty: true })));
  });

  test('the lists of a version that is no longer served are still merged', () => {
    const holding = (items) => ({ spec: { jobTemplate: { spec: { template: { spec: { containers: items } } } } } });
    const job = { apiVersion: 'batch/v1beta1', kind: 'CronJob', metadata: { name: 'old' }, ...holding(containers) };
    const { patched } = run(merging('spec: {containers: [{name: a, tty: true}]}'), job);
    expect(patched).toMatchObject(holding([{ ...containers[0], tty: true }, containers[1]]));
  });

  test.each([
    ['|\n    one\n    two', 'one\ntwo'],
    ['|\n    one\n', 'one\n'],
    ['{{ request.object.metadata.annotations.line }}', 'a:1'],
  ])('the line breaks of the value %j', (value, wanted) => {
    const object = pod({}, { annotations: { line: 'a:1\n' } });
    const { patched } = run(patching(`- op: add\n  path: /metadata/annotations/x\n  value: ${value}`), object);
    expect(patched.metadata.annotations.x).toBe(wanted);
  });
});
