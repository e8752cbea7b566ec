import { expect, test } from 'vitest';
import { Lookups } from '../../src/runtime/lookups.ts';
import { cachedQuery } from '../../src/rules/classic/variables/queries.ts';
import { compileRegex } from '../../src/values/text/regex.ts';
import { parseYaml } from '../../src/values/yaml.ts';
import { admissionOf, compiled, outcomes, pod, policy, run, saying } from '../classic/harness.ts';
import { portsWith } from '../images/harness.ts';
import { startRegistry } from '../images/registry.ts';
import { validatingPolicy } from '../webhook/fixtures.ts';

const upTo = (length) => Array.from({ length }, (_, at) => at);

test('nesting is bounded in block style, and through aliases', () => {
  const indented = (levels) =>
    upTo(levels)
      .map((at) => `${' '.repeat(at)}a:`)
      .join('\n');
  const aliased = (levels) =>
    upTo(levels - 1)
      .map((at) => `a${at}: &a${at} [${at ? `*a${at - 1}` : ''}]`)
      .join('\n');
  for (const nested of [indented, aliased]) {
    expect(parseYaml(nested(200))).toBeTypeOf('object');
    expect(() => parseYaml(nested(210))).toThrow('limit of 200');
  }
});

test('a request makes a bounded number of lookups', () => {
  const lookups = new Lookups();
  for (const at of upTo(2000)) lookups.get(String(at), () => at);
  expect(lookups.get('7', () => 0)).toBe(7);
  expect(() => lookups.get('one more', () => 0)).toThrow('at most 2000 lookups');
});

test('nested loops visit a bounded number of items', () => {
  const list = 'request.object.spec.list';
  const nested = policy({
    validate: { foreach: [{ list, foreach: [{ list: 'request.object.spec.nulls', deny: {} }] }] },
  });
  const [outcome] = outcomes(run(nested, pod({ list: upTo(1001), nulls: Array(1000).fill(null) })));
  expect(outcome).toMatchObject({ status: 'error', message: expect.stringContaining('at most 1000000 items') });
});

test.each([
  ['text', (last) => ({ value: `{{ ${last} }}{{ ${last} }}` }), 'limit of 16777216 characters'],
  ['a list', (last) => ({ value: [`{{ ${last} }}`, `{{ ${last} }}`] }), 'limit of 10000000 items'],
  ['a query', (last) => ({ jmesPath: `[${last}, ${last}]` }), 'limit of 10000000 items'],
])('variables that double %s are cut off', (_, doubled, limit) => {
  const context = upTo(26).map((at) => ({ name: `v${at}`, variable: at ? doubled(`v${at - 1}`) : { value: 'ab' } }));
  const outcomeOf = (name) => {
    const conditions = [{ key: `{{ length(${name}) }}`, operator: 'GreaterThan', value: 0 }];
    return outcomes(run(policy({ context, validate: { deny: { conditions } } }), pod()))[0];
  };
  expect(outcomeOf('v20').status).toBe('fail');
  expect(outcomeOf('v25')).toMatchObject({ status: 'error', message: expect.stringContaining(limit) });
});

test.each([
  { patchStrategicMerge: { spec: { copies: Array(100).fill('{{ request.object.spec }}') } } },
  { patchesJson6902: `[{op: add, path: /spec/copies, value: [${Array(100).fill('{{ request.object.spec }}')}]}]` },
])('a mutation that repeats a value is cut off (%#)', (mutate) => {
  const widget = (length) => ({ ...pod({ text: 'a'.repeat(length) }), apiVersion: 'example.io/v1' });
  expect(outcomes(run(policy({ mutate }), widget(10)))[0].status).toBe('pass');
  expect(outcomes(run(policy({ mutate }), widget(1 << 20)))[0].message).toContain('limit of 10000000 items');
});

const wrapped = (levels, inner, open = '[', close = ']') => open.repeat(levels) + inner + close.repeat(levels);
const TOO_DEEP = { status: 'error', message: expect.stringContaining('nested deeper than the limit of 500 levels') };

test.each([
  ['a value', (last) => ({ value: JSON.parse(wrapped(100, `"{{ ${last} }}"`)) })],
  ['a map', (last) => ({ value: JSON.parse(wrapped(100, `"{{ ${last} }}"`, '{"a":', '}')) })],
  ['a query', (last) => ({ jmesPath: wrapped(100, last), default: 'unused' })],
])('variables that wrap each other in %s may nest 500 levels', (_, wrapping) => {
  const context = upTo(7).map((at) => ({ name: `v${at}`, variable: at ? wrapping(`v${at - 1}`) : { value: 'ab' } }));
  const outcomeOf = (...keys) => {
    const conditions = keys.map((key) => ({
      key: `{{ length(to_string(${key})) }}`,
      operator: 'GreaterThan',
      value: 0,
    }));
    return outcomes(run(policy({ context, validate: { deny: { conditions } } }), pod()))[0];
  };
  expect(outcomeOf('v5').status).toBe('fail');
  expect(outcomeOf('v6')).toMatchObject(TOO_DEEP);
  expect(outcomeOf(...upTo(7).map((at) => `v${at}`))).toMatchObject(TOO_DEEP);
});

test.each([
  ['lists', '[', ']'],
  ['maps', '{"a":', '}'],
  ['maps by number', '{1:', '}'],
  ['optionals', 'optional.of(', ')'],
])('CEL variables that wrap each other in %s may nest 500 levels', (_, open, close) => {
  const variables = upTo(12).map((at) => ({
    name: `v${at}`,
    expression: at ? `dyn(${wrapped(50, `variables.v${at - 1}`, open, close)})` : 'dyn(object.kind)',
  }));
  const outcomeOf = (expression) => {
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
    const spec = { matchConstraints: { resourceRules }, variables, validations: [{ expression }] };
    return outcomes(run(validatingPolicy('deep', '', spec), pod()))[0];
  };
  expect(outcomeOf('variables.v10 == variables.v10').status).toBe('pass');
  expect(outcomeOf('variables.v11 == variables.v11 || object.kind == "Pod"')).toMatchObject(TOO_DEEP);
});

const settings = {};
const set = compiled(policy(saying('no')));
const admission = admissionOf(pod());

test.each([
  ['regular expressions', 500, (at) => compileRegex(`a${at}`)],
  ['nested expressions', 2000, (at) => cachedQuery(`a${at}`, settings)],
  ['plans', 50_000, (at) => set.planForResource(admission, { ...admission.kind, kind: `Kind${at}` })],
])('the cache of %s holds at most %i', (_, limit, get) => {
  const first = get(0);
  expect(get(0)).toBe(first);
  for (const at of upTo(limit)) get(at + 1);
  expect(get(0)).not.toBe(first);
});

test('the image cache lets its oldest entry go past 32 MiB', async () => {
  const [registry, ports] = [await startRegistry(), portsWith()];
  const [first, ...later] = upTo(3).map((at) => registry.image('app', { padding: String(at).repeat(11 << 20) }));
  const isFetched = async ({ pinned }) => {
    const before = registry.requests.length;
    await ports.data({ reference: pinned });
    return registry.requests.length > before;
  };
  expect([await isFetched(first), await isFetched(first)]).toEqual([true, false]);
  for (const image of later) await isFetched(image);
  expect(await isFetched(first)).toBe(true);
});
