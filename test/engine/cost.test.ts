import { describe, expect, test, vi } from 'vitest';
import { evaluate, noPorts } from '../../src/index.ts';
import { WITHHELD } from '../../src/runtime/disclosure.ts';
import { Outgrown, Overloaded } from '../../src/runtime/scheduler.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { meter, metered } from '../../src/values/meter.ts';
import * as cel from '../cel-kinds/harness.ts';
import { admissionOf, compiled, outcomes, pod, policy, run, saying, statuses } from '../classic/harness.ts';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const withContainers = (count) => pod({ containers: times(count, (at) => ({ name: `c${at}`, image: 'app:1' })) });
const list = 'request.object.spec.containers';
const containers = (item) => ({ patchStrategicMerge: { spec: { containers: [item] } } });

test.each([
  ['a merge by name', containers({ name: '{{ element.name }}', imagePullPolicy: 'Always' })],
  ['a merge by anchor', containers({ '(name)': '{{ element.name }}', '+(workingDir)': '/' })],
  ['an insertion', containers({ name: '{{ element.name }}-twin', image: 'twin:1' })],
  ['a deletion', containers({ name: '{{ element.name }}', $patch: 'delete' })],
  ['a nested loop', { foreach: [{ list: '[element]', ...containers({ name: '{{ element.name }}', tty: true }) }] }],
])('the work of a loop with %s grows as its list does', (_, body) => {
  const checksFor = (count) => {
    const check = vi.fn();
    const evaluation = metered(check, () =>
      run(policy({ mutate: { foreach: [{ list, ...body }] } }), withContainers(count)),
    );
    expect(statuses(evaluation)).toEqual(['pass']);
    return check.mock.calls.length;
  };
  expect(checksFor(2000)).toBeLessThan(5 * checksFor(500));
});

const labelled = pod({}, { labels: Object.fromEntries(times(2000, (at) => [`key-${at}`, 'value'])) });
const selecting = (at) => ({ resources: { kinds: ['Pod'], selector: { matchLabels: { [`*-no-${at}`]: '*' } } } });
const comparing = (key, value) => ({
  validate: { deny: { conditions: times(100, () => ({ key, operator: 'Equals', value })) } },
});
const exception = (at) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: `e${at}`, namespace: 'shop' },
  spec: {
    exceptions: [{ policyName: 'sample', ruleNames: ['check'] }],
    match: { any: [{ resources: { kinds: ['Pod'], names: ['other'] } }] },
  },
});

test.each([
  ['selectors with wildcards', policy(saying('no', { match: { any: times(100, selecting) } }))],
  [
    'comparisons of large values',
    policy(comparing('{{ request.object.metadata }}', '{{ request.oldObject.metadata }}')),
  ],
  ['large values in a text', policy(comparing('a{{ request.object }}', 'a{{ request.object }}'))],
  ['exceptions', [policy(saying('no')), ...times(600, exception)]],
])('a host can interrupt many %s', (_, documents) => {
  const set = compiled(documents);
  const check = vi.fn();
  const admission = admissionOf(labelled, { operation: 'UPDATE', oldObject: structuredClone(labelled) });
  metered(check, () => evaluate(set, { admission }, noPorts));
  expect(check.mock.calls.length).toBeGreaterThan(1);
});

test.each([
  ['Pod', 'data'],
  ['Secret', WITHHELD],
])('the reader of a projection of %ss asks for their kind, and not for the whole entry', (kind, message) => {
  const globalContext = vi.fn(() => 'data');
  const reading = policy(
    saying('{{ part }}', { context: [{ name: 'part', globalReference: { name: 'entry.part' } }] }),
  );
  const evaluation = run(reading, pod(), { ports: { globalContext, globalContextKind: () => kind } });
  expect(outcomes(evaluation)).toMatchObject([{ status: 'fail', message }]);
  expect(globalContext.mock.calls).toEqual([['entry', 'part']]);
});

describe('with a scheduler', () => {
  const search = "{{ regex_match('a[ab]{90}c', request.object.metadata.name) }}";
  const costly = policy({
    validate: { failureAction: 'Enforce', deny: { conditions: [{ key: search, operator: 'Equals', value: true }] } },
  });
  const cheap = policy(saying('cheap'), {}, { name: 'cheap' });
  const object = pod({}, { name: 'a'.repeat(20_000) });
  const portsWith = (runElsewhere) => ({ scheduler: { pause: async () => {}, cpuTime: () => 0, runElsewhere } });
  const judge = (runElsewhere) => run([costly, cheap], object, { ports: portsWith(runElsewhere) });
  const review = async (documents, runElsewhere, resource = object) =>
    run(documents, resource, { ports: portsWith(runElsewhere), request: { mayGiveUp: true } });

  test('a costly policy is sent elsewhere, and its results keep their place', async () => {
    const outcome = { status: 'pass', message: 'from elsewhere' };
    const runElsewhere = vi.fn(async () => ({ results: [{ rule: 0, outcome, actions: {}, milliseconds: 1 }] }));
    expect(outcomes(await judge(runElsewhere))).toMatchObject([outcome, { message: 'cheap' }]);
    expect(runElsewhere.mock.calls).toMatchObject([[{ documents: [costly], rules: ['check'] }, {}, {}]]);
  });

  test("a port's own work is never interrupted, since that would be taken for its answer", async () => {
    const globalContext = () => (meter(1_000_000), 'data');
    const reading = policy(saying('{{ entry }}', { context: [{ name: 'entry', globalReference: { name: 'e' } }] }));
    const evaluation = await run(reading, pod(), { ports: { ...portsWith(vi.fn()), globalContext } });
    expect(outcomes(evaluation)).toMatchObject([{ status: 'fail', message: 'data' }]);
  });

  test('a long text in a JSON patch moves its policy, and is not taken for one that does not parse', async () => {
    const patchesJson6902 =
      '- op: add\n  path: /spec/containers/0/args\n  value: {{ request.object.metadata.annotations.args }}';
    const annotations = { args: JSON.stringify(['a'.repeat(110_000)]) };
    const runElsewhere = vi.fn(async () => ({ results: [] }));
    const evaluation = await review(policy({ mutate: { patchesJson6902 } }), runElsewhere, pod({}, { annotations }));
    expect(runElsewhere).toHaveBeenCalledOnce();
    expect(evaluation.results).toEqual([]);
  });

  test('if that fails, the policy is an error and the others are still judged', async () => {
    const { results } = await judge(() => Promise.reject(new Error('no room')));
    expect(results).toMatchObject([
      {
        outcome: { status: 'error', message: expect.stringContaining('too costly: no room') },
        actions: { deny: true },
      },
      { outcome: { message: 'cheap' } },
    ]);
  });

  test.each([
    ['Ignore', 'Enforce'],
    ['Fail', 'Audit'],
  ])('a review that finds no room gets no verdict, under %s and %s', async (failurePolicy, validationFailureAction) => {
    const lenient = policy(
      { validate: { deny: costly.spec.rules[0].validate.deny } },
      { failurePolicy, validationFailureAction },
    );
    await expect(review(lenient, () => Promise.reject(new Overloaded('full')))).rejects.toBeInstanceOf(Overloaded);
  });

  test('a review that finds no room is still denied by a policy that needs none', async () => {
    const denying = policy({ validate: { failureAction: 'Enforce', deny: {} } }, {}, { name: 'denying' });
    const { results } = await review([costly, denying], () => Promise.reject(new Overloaded('full')));
    expect(results).toMatchObject([{ policy: { name: 'denying' }, actions: { deny: true } }]);
  });

  test('a missed deadline is overload only if the job had to wait for others', async () => {
    const late = (hasWaited) => async (_job, _ports, claim) => {
      claim.hasWaited = hasWaited;
      throw new EvaluationError('too late');
    };
    await expect(review(costly, late(true))).rejects.toBeInstanceOf(Overloaded);
    expect(statuses(await review(costly, late(false)))).toEqual(['error']);
  });

  test('a review whose mutations make it large is given up, here or on the other thread', async () => {
    const padding = policy({ mutate: containers({ '(name)': '*', workingDir: 'x'.repeat(10_000) }) });
    expect(statuses(await review(padding, vi.fn(), withContainers(10)))).toEqual(['pass']);
    await expect(review(padding, vi.fn(), withContainers(100))).rejects.toBeInstanceOf(Outgrown);
    await expect(review(costly, async () => ({ results: [], hasOutgrown: true }))).rejects.toBeInstanceOf(Outgrown);
  });

  test('messages are cut, each and together', async () => {
    const wordy = policy(times(20, (at) => saying('x'.repeat(20_000), { name: `r${at}` })));
    const lengths = outcomes(await review(wordy, undefined)).map(({ message }) => message.length - '...'.length);
    expect(lengths).toEqual([...Array(16).fill(16_384), ...Array(4).fill(256)]);
  });

  test('a policy that cannot be moved is stopped at its limit', async () => {
    let cpu = 0;
    const scheduler = { pause: async () => {}, cpuTime: () => (cpu += 3000) };
    const nested = policy({ validate: { foreach: [{ list, foreach: [{ list, pattern: { name: '?*' } }] }] } });
    const [outcome] = outcomes(await run(nested, withContainers(990), { ports: { scheduler } }));
    expect(outcome).toMatchObject({ status: 'error', message: expect.stringContaining('limit of 5 seconds') });
  });
});

test('a search by regular expression has a limit', () => {
  const rule = { validate: { pattern: { kind: "{{ regex_match('a[ab]{900}c', request.name) }}" } } };
  expect(outcomes(run(policy(rule), pod({}, { name: 'a'.repeat(600_000) })))[0].message).toContain(
    'limit of 500000000 steps',
  );
});

describe('the stack holds', () => {
  test.each(['|', '&'])('a pattern of 50,000 terms joined by %s', (operator) => {
    const name = times(50_000, (at) => (operator === '|' ? `n${at}` : `!n${at}`)).join(operator);
    const judge = (given) =>
      statuses(run(policy({ validate: { pattern: { metadata: { name } } } }), pod({}, { name: given })));
    expect([...judge('n49999'), ...judge('other')]).toEqual(operator === '|' ? ['pass', 'fail'] : ['fail', 'pass']);
  });

  const entries = (count, from) =>
    times(count, (at) => ({ name: `v${at}`, variable: { jmesPath: at ? from(at) : 'request.name' } }));
  const said = (context) =>
    outcomes(
      run(policy({ context, validate: { pattern: { metadata: { name: `{{ ${context.at(-1).name} }}` } } } }), pod()),
    )[0];

  test('20,000 context entries', () => expect(said(entries(20_000, () => 'v0')).status).toBe('pass'));

  test('a chain of context entries up to a limit', () => {
    expect(said(entries(100, (at) => `v${at - 1}`)).status).toBe('pass');
    expect(said(entries(3000, (at) => `v${at - 1}`)).message).toMatch(/^.{0,200}limit of 100 levels$/);
  });

  test('a chain of CEL variables up to the same limit', async () => {
    const variables = times(400, (at) => ({ name: `v${at}`, expression: at ? `variables.v${at - 1}` : 'true' }));
    const reading = (name) =>
      cel.run(
        cel.policy('ValidatingPolicy', { variables, validations: [{ expression: `variables.${name}` }] }),
        cel.configMap(),
      );
    expect((await reading('v99')).outcome.status).toBe('pass');
    expect((await reading('v399')).outcome.message).toContain('limit of 100 levels');
  });
});
