import { afterEach, expect, test, vi } from 'vitest';
import { compileWithinLimits } from '../../src/controllers/compile-in-slices.ts';
import { compile, evaluate, noPorts } from '../../src/index.ts';
import { meter } from '../../src/values/meter.ts';
import { inParts, part, stage } from '../../src/values/parts.ts';
import { policy as celPolicy } from '../cel-kinds/harness.ts';
import { admissionOf, pod, policy, saying } from '../classic/harness.ts';
import { validatingPolicy } from '../webhook/fixtures.ts';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const rules = (count, make) => policy(times(count, (at) => ({ name: `r${at}`, ...make(at) })));
const checking = (...expressions) => ({
  validate: { cel: { expressions: expressions.map((expression) => ({ expression })) } },
});
const matching = (pattern) => policy({ validate: { pattern } });

afterEach(() => vi.restoreAllMocks());

test('a compilation that stops again and again gives the same policies and faults', () => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
  const documents = [
    rules(6, (at) => saying(at % 2 ? `{{ request.name }} ${at}` : `{{ lenth(${at}) }}`)),
    rules(90, (at) => ({ name: `r${at % 89}`, ...saying(at === 45 ? '{{ lenth(1) }}' : 'no') })),
    rules(3, (at) =>
      checking(`object.kind.matches('^Pod|part${at}')`, at === 1 ? 'nonsense(' : `size(object) < ${at}`),
    ),
    validatingPolicy('cel', '', {
      matchConstraints: { resourceRules },
      variables: [{ name: 'part', expression: 'object.spec.containers[0].name + "part"' }],
      validations: times(4, (at) => ({ expression: `size(variables.part) > ${3 * at}` })),
    }),
  ].map((value) => ({ value }));
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 4));
  const work = inParts(() => compile(documents));
  let [slices, step] = [1, work.next()];
  for (; !step.done; step = work.next()) slices++;
  const summary = (set) => ({
    faults: set.diagnostics.map(({ path, message }) => `${path} ${message}`),
    rules: set.policies.flatMap((each) => each.rules.map(({ name, reads, broken }) => ({ name, reads, broken }))),
    outcomes: evaluate(set, { admission: admissionOf(pod()) }, noPorts).results.map(({ outcome }) => outcome),
  });
  expect(slices).toBeGreaterThan(5);
  expect(summary(step.value.result).faults).toHaveLength(6);
  expect(summary(step.value.result)).toEqual(summary(compile(documents)));
});

test('a part pauses between its stages, runs each once, and is charged for all of them', () => {
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const slow = vi.fn(() => {
    now += 50;
    meter(10_000);
  });
  const work = () => part(slow, 'all', 'it', () => ['a', 'b', 'c'].map((key) => stage(slow, key, slow)));
  const slices = inParts(work, { part: 30_000, total: Infinity });
  expect(times(3, () => slices.next())).toMatchObject([{ done: false }, { done: false }, { value: { units: 30_000 } }]);
  expect(slow).toHaveBeenCalledTimes(3);
  expect(() => [...inParts(work, { part: 29_999, total: Infinity })]).toThrow('it takes more than the limit');
});

test('requests that first meet an autogen rule share its compilation, and pause between its parts', async () => {
  const expressions = times(6, (at) => `size(object.spec.containers) + ${at} < ${at === 5 ? 0 : 77}`);
  const set = compile([{ value: policy(checking(...expressions)) }]);
  const spec = { template: { metadata: {}, spec: pod().spec } };
  const admission = admissionOf({ ...pod(), apiVersion: 'apps/v1', kind: 'Deployment', spec });
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 4));
  const pause = vi.fn(async () => {});
  const ports = { ...noPorts, scheduler: { pause, cpuTime: () => 0, runElsewhere: vi.fn() } };
  const first = times(2, () => evaluate(set, { admission }, ports));
  expect(first).toEqual([expect.any(Promise), expect.any(Promise)]);
  expect(pause).toHaveBeenCalledOnce();
  const failed = { results: [{ outcome: { status: 'fail', message: expect.stringContaining('+ 5 < 0') } }] };
  expect(await Promise.all(first)).toMatchObject([failed, failed]);
  expect(evaluate(set, { admission }, noPorts)).toMatchObject(failed);
});

test('the autogen variant of a stored rule past the limit is compiled on another thread', async () => {
  const set = compile([{ value: matching(Object.fromEntries(times(5000, (at) => [`=(key${at})`, '?*']))) }]);
  const spec = { template: { metadata: {}, spec: pod().spec } };
  const admission = admissionOf({ ...pod(), apiVersion: 'apps/v1', kind: 'Deployment', spec });
  const runElsewhere = vi.fn(async () => ({ results: [] }));
  await evaluate(
    set,
    { admission },
    { ...noPorts, scheduler: { pause: async () => {}, cpuTime: () => 0, runElsewhere } },
  );
  expect(runElsewhere).toHaveBeenCalledOnce();
  expect(evaluate(set, { admission }, noPorts).results).toMatchObject([{ outcome: { status: 'pass' } }]);
});

test.each([
  ['ValidatingPolicy', { validations: [{ expression: 'true' }] }],
  ['MutatingPolicy', { mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: '[]' } }] }],
  ['GeneratingPolicy', { generate: [{ expression: 'true' }] }],
  ['NamespacedGeneratingPolicy', { generate: [{ expression: 'true' }] }],
  ['DeletingPolicy', { schedule: '0 0 * * *' }],
])('the compilation of a %s ends even if each slice has time for one part', (kind, spec) => {
  const variables = times(5, (at) => ({ name: `v${at}`, expression: `'${kind} ${at}'` }));
  const documents = [{ value: celPolicy(kind, { variables, ...spec }) }];
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 1000));
  const work = inParts(() => compile(documents));
  const ends = times(100, () => work.next()).filter(({ value }) => value);
  expect(ends).toMatchObject([{ value: { result: { policies: [{ kind }], diagnostics: [] } } }]);
});

test('work ends even if it never finds a finished part again', () => {
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const work = inParts(() => times(10, () => part({}, '', 'a part', () => (now += 5))).length);
  expect(times(1000, () => work.next()).filter(({ value }) => value)).toMatchObject([{ value: { result: 10 } }]);
});

test('a policy of many small parts is within the limits', async () => {
  const { set } = await compileWithinLimits(
    rules(200, (at) => checking(`object.metadata.name != 'name-${at}'`)),
    {},
  );
  expect(set.policies[0].rules.length).toBeGreaterThanOrEqual(200);
});

const labels = (count, value) => Object.fromEntries(times(count, (at) => [`k${at}`, value]));
const aliases = `- op: add\n  path: /a\n  value:\n    a0: &a0 [1]\n${times(6, (at) => `    a${at + 1}: &a${at + 1} [${times(8, () => `*a${at}`)}]\n`).join('')}`;
const filters = (field) => ({ any: times(1000, (at) => ({ resources: { kinds: ['Pod'], [field]: [`n${at}`] } })) });

test.each([
  ['alternatives', matching({ kind: times(20_000, (at) => `n${at}`).join('|') }), 'rule check'],
  ['keys', matching(labels(10_000, '?*')), 'rule check'],
  ['references', matching({ ...labels(2000, '$(./../z)'), z: 'a' }), 'rule check'],
  ['long paths', matching(times(150, () => 0).reduce((inner) => ({ a: inner }), labels(500, '{{@}}'))), 'rule check'],
  ['filters', policy(saying('no', { match: filters('names'), exclude: filters('namespaces') })), 'rule check'],
  ['aliases', policy({ mutate: { patchesJson6902: aliases } }), 'rule check'],
  ['operators', policy(checking(times(5000, () => '1==2').join('||'))), 'a CEL expression'],
  ['repeats', policy(checking(`object.kind.matches('${'a{1000}'.repeat(100)}')`)), 'a regular expression'],
  [
    'folded ranges',
    policy(checking(`object.kind.matches(r'(?i)${'[B-\\x{1E942}]'.repeat(20)}')`)),
    'a regular expression',
  ],
])('a part with too many %s is refused by name', async (_, value, name) => {
  await expect(compileWithinLimits(value, {})).rejects.toThrow(`${name} takes more than the limit of 500000 steps`);
});

test('a reference that is never closed stays text, however many there are', async () => {
  const text = '$(.'.repeat(100_000);
  const { set } = await compileWithinLimits(
    policy({ mutate: { patchStrategicMerge: { spec: { hostname: `${text}\\$(` } } } }),
    {},
  );
  expect(evaluate(set, { admission: admissionOf(pod()) }, noPorts).patched.spec.hostname).toBe(`${text}$(`);
});

test('a whole policy has limits too', async () => {
  await expect(compileWithinLimits(matching(labels(50_000, 1)), {})).rejects.toThrow('limit of 50000 values');
  const match = { any: [{ resources: { kinds: times(5000, (at) => `Kind${at}`) } }] };
  await expect(
    compileWithinLimits(
      rules(5, () => saying('no', { match })),
      {},
    ),
  ).rejects.toThrow('limit of 20000 kinds');
  const work = inParts(() => compile([{ value: rules(100, () => saying('no')) }]), { part: Infinity, total: 10_000 });
  expect(() => [...work]).toThrow('the policy takes more than the limit of 10000 steps');
});
