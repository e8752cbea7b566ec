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

  test('an item that is added keeps its empty maps', () => {
    const from = [{ podSelector: {} }, { namespaceSelector: {}, podSelector: { matchLabels: { app: 'web' } } }];
    const spec = { ingress: [{ from, ports: [{ port: 80 }] }] };
    const match = { any: [{ resources: { kinds: ['NetworkPolicy'] } }] };
    const object = { ...pod(), apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', spec: {} };
    expect(run(policy({ match, mutate: { patchStrategicMerge: { spec } } }), object).patched.spec).toEqual(spec);
    const { patched } = run(merging('spec: {volumes: [{name: cache, emptyDir: {}}]}'), pod());
    expect(patched.spec.volumes).toEqual([{ name: 'cache', emptyDir: {} }]);
  });

  test('an empty map adds nothing to what is there, since most of a Pod cannot be updated', () => {
    const object = pod({ containers });
    const rule = merging('spec: {affinity: {}, containers: [{name: a, securityContext: {}}]}');
    expect(run(rule, object).patched).toEqual(object);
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

describe('the order of a merged list', () => {
  const named = (...names) => names.map((name) => ({ name, image: `${name}:1` }));
  const namesIn = (list) => list.map(({ name }) => name).join(' ');

  test.each([
    ['[{name: c, tty: true}, {name: a, tty: true}]', 'a b c'],
    ['[{(image): "b:*", tty: true}]', 'a b c'],
    ['[{name: new, image: x}]', 'new a b c'],
    ['[{name: b}, {name: new, image: x}]', 'a b new c'],
    ['[{name: c, tty: true}, {name: b, $patch: delete}]', 'a c'],
  ])('init containers under %s are %s', (patch, wanted) => {
    const { patched } = run(merging(`spec: {initContainers: ${patch}}`), pod({ initContainers: named('a', 'b', 'c') }));
    expect(namesIn(patched.spec.initContainers)).toBe(wanted);
  });

  test('a variable stays behind the one that it refers to, and the default container stays first', () => {
    const env = yaml('[{name: HOST, value: db}, {name: URL, value: "http://$(HOST)"}]');
    const object = pod({ containers: [...named('app'), { name: 'side', image: 'x', env }] });
    const rule = merging('spec: {containers: [{name: side, env: [{name: URL, value: "https://$(HOST)"}]}]}');
    const { containers: merged } = run(rule, object).patched.spec;
    expect([namesIn(merged), namesIn(merged[1].env)]).toEqual(['app side', 'HOST URL']);
  });
});

describe('elementIndex names the item that the loop saw', () => {
  const volumes = yaml(
    '[{name: h1, hostPath: {}}, {name: h2, hostPath: {}}, {name: e1}, {name: h3, hostPath: {}}, {name: e2}]',
  );
  const when = (key) => ({ all: [{ key: `{{ ${key} }}`, operator: 'Equals', value: true }] });
  const onHost = when("contains(keys(element), 'hostPath')");
  const removal = '- {op: remove, path: "/spec/volumes/{{ elementIndex }}"}';
  const looping = (loop, spec) => run(policy({ mutate: { foreach: [loop] } }), pod(spec)).patched.spec;
  const list = 'request.object.spec.volumes';

  test.each([
    ['in the default order', { list, preconditions: onHost }],
    ['going up', { list, preconditions: onHost, order: 'Ascending' }],
    ['going down', { list, preconditions: onHost, order: 'Descending' }],
    ['over a filtered list', { list: `${list}[?starts_with(name, 'h')]` }],
    ['over a list of names', { list: `${list}[].name`, preconditions: when("starts_with(element, 'h')") }],
  ])('removal %s', (_, loop) => {
    expect(looping({ ...loop, patchesJson6902: removal }, { volumes }).volumes).toEqual([
      { name: 'e1' },
      { name: 'e2' },
    ]);
  });

  test.each([
    ['- {op: add, path: "/spec/volumes/{{elementIndex}}", value: {name: x}}', 'x h1 x h2 e1 x h3 e2'],
    [`${removal}\n- {op: add, path: "/spec/volumes/{{elementIndex}}", value: {name: x}}`, 'x x e1 x e2'],
    ['- {op: move, from: "/spec/volumes/{{elementIndex}}", path: /spec/volumes/-}', 'e1 e2 h1 h2 h3'],
  ])('%s', (patchesJson6902, wanted) => {
    const patched = looping({ list, preconditions: onHost, patchesJson6902 }, { volumes });
    expect(patched.volumes.map(({ name }) => name).join(' ')).toBe(wanted);
  });

  const nested = (path) => ({
    list: 'request.object.spec.containers',
    foreach: [
      {
        list: 'element.args',
        preconditions: when("element == 'debug'"),
        patchesJson6902: `- {op: remove, path: "${path}"}`,
      },
    ],
  });
  const withArgs = yaml(
    '[{name: a, args: [debug, debug, run]}, {name: b, args: [run]}, {name: c, args: [debug, go, debug]}]',
  );

  test('an inner loop removes its own items', () => {
    const spec = looping(nested('/spec/containers/{{elementIndex0}}/args/{{elementIndex1}}'), { containers: withArgs });
    expect(spec.containers.map(({ args }) => args)).toEqual([['run'], ['run'], ['go']]);
  });

  test('an inner loop removes the outer item only once', () => {
    expect(looping(nested('/spec/containers/{{elementIndex0}}'), { containers: withArgs }).containers).toEqual([
      withArgs[1],
    ]);
  });

  test('a loop over another list can still build one up', () => {
    const patchesJson6902 = '- {op: add, path: "/spec/volumes/{{elementIndex}}", value: {name: "{{element.name}}"}}';
    const spec = looping(
      { list: 'request.object.spec.containers', patchesJson6902 },
      { containers, volumes: [{ name: 'v' }] },
    );
    expect(spec.volumes.map(({ name }) => name)).toEqual(['a', 'b', 'v']);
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
