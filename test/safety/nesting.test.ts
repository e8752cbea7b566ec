// Every way to nest ends in a verdict or at a stated limit, and never in an overflow of the stack.
import { expect, test } from 'vitest';
import { compile, evaluate, noPorts } from '../../src/index.ts';
import { cachedQuery } from '../../src/rules/classic/variables/queries.ts';
import { compileRegex } from '../../src/values/text/regex.ts';
import { estimateRegex } from '../../src/values/text/regex-cost.ts';
import { admissionOf, pod, policy } from '../classic/harness.ts';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const wrapped = (levels, inner, open = '[', close = ']') => open.repeat(levels) + inner + close.repeat(levels);
const nested = (levels, inner, wrap) => times(levels, () => 0).reduce(wrap, inner);

const denying = (key, context) =>
  policy({
    context,
    validate: { deny: { conditions: [{ key: `{{ ${key} }}`, operator: 'Equals', value: 'never' }] } },
  });
const querying = (query) => denying(`length(to_string(${query}))`);
const checking = (expression, variables) => policy({ validate: { cel: { variables, expressions: [{ expression }] } } });
const patching = (operations) => policy({ mutate: { patchesJson6902: JSON.stringify(operations) } });
const chained = (variable) =>
  denying(
    'v99',
    times(100, (at) => ({ name: `v${at}`, variable: at ? variable(`v${at - 1}`) : { value: 'a' } })),
  );
const celChain = (wrap) =>
  checking(
    'variables.v99 == true',
    times(100, (at) => ({ name: `v${at}`, expression: at ? wrap(`variables.v${at - 1}`) : 'object.kind != ""' })),
  );
const binding = (count, wrap) => {
  const binds = times(count, (at) => `cel.bind(v${at}, ${wrap(at ? `v${at - 1}` : 'object')}, `).join('');
  return checking(`${binds}v${count - 1} == v${count - 1}${')'.repeat(count)}`);
};

/** The first fault of the policy, or else what it says of a Pod. */
function judge(value) {
  const set = compile([{ value }]);
  const fault = set.diagnostics.find(({ severity, code }) => severity === 'error' && code !== 'refused-in-cluster');
  if (fault) return fault.message;
  const widget = { ...pod(), apiVersion: 'example.io/v1' };
  const { status, message, isFault } = evaluate(set, { admission: admissionOf(widget) }, noPorts).results[0].outcome;
  return status === 'error' || isFault ? message : status;
}

const DEEP_VALUE = /nested deeper than the limit of 500 levels$/;
const DEEP_CHAIN = /nested past the limit of 800 levels$/;
const DEEP_TEXT = /limit of 200/;
const path = (steps) => `/spec${'/a'.repeat(steps)}`;

test.each([
  ['pipes of lists', (n) => querying(`request.name${`|${wrapped(n, '@')}`.repeat(n)}`), 20, 200, DEEP_VALUE],
  [
    'pipes of maps',
    (n) => querying(`request.name${`|${wrapped(n, '@', '{a: ', ' }')}`.repeat(n)}`),
    20,
    200,
    DEEP_VALUE,
  ],
  [
    'pipes of calls',
    (n) => querying(`[\`1\`]${`|${wrapped(n, '@', 'items(', ",'k','v')")}`.repeat(n)}`),
    20,
    100,
    DEEP_VALUE,
  ],
  ['references', (n) => querying(wrapped(n, '[`1`]', `map(&${wrapped(n, '@')}, `, ')')), 20, 150, DEEP_VALUE],
  ['chains within chains', (n) => querying(wrapped(n, 'request', '(', `${'|@'.repeat(n)})`)), 20, 200, /limit of 500$/],
  ['cel.bind of lists', (n) => binding(n, (last) => wrapped(n, last)), 20, 100, DEEP_VALUE],
  ['cel.bind of optionals', (n) => binding(n, (last) => wrapped(n, last, 'optional.of(', ')')), 20, 70, DEEP_VALUE],
  ['comprehensions', (n) => checking(`[1]${`.map(x, ${wrapped(n, 'x')})`.repeat(n)} != dyn(1)`), 20, 100, DEEP_VALUE],
  [
    'a chain of CEL operators',
    (n) => checking(`size(object)${'+1'.repeat(n)} > 0`),
    200,
    20_000,
    /limit of 250 levels$/,
  ],
  ['parse_json', (n) => querying(`parse_json('${wrapped(n, '1')}')`), 200, 20_000, DEEP_TEXT],
  ['parse_yaml', (n) => querying(`parse_yaml('${wrapped(n, '1')}')`), 150, 20_000, DEEP_TEXT],
  ['parse_yaml in block style', (n) => querying(`parse_yaml('${'- '.repeat(n)}1')`), 150, 20_000, DEEP_TEXT],
  ['a patch path', (n) => patching([{ op: 'add', path: path(n), value: 1 }]), 400, 900, DEEP_VALUE],
  [
    'copies into themselves',
    (n) =>
      patching([
        { op: 'add', path: path(1), value: {} },
        ...times(n, (at) => ({ op: 'copy', from: path(1), path: path(2 ** at + 1) })),
      ]),
    8,
    10,
    DEEP_VALUE,
  ],
  [
    'moves into a deep place',
    (n) =>
      patching([
        { op: 'add', path: '/b', value: 1 },
        ...times(n, () => [
          { op: 'add', path: path(200), value: 1 },
          { op: 'move', from: '/b', path: path(200) },
          { op: 'move', from: path(1), path: '/b' },
        ]).flat(),
      ]),
    2,
    100,
    DEEP_VALUE,
  ],
  [
    'variables of deep queries',
    (n) => chained((last) => ({ jmesPath: wrapped(n, last, 'not_null(', ')') })),
    5,
    100,
    DEEP_CHAIN,
  ],
  [
    'variables of deep values',
    (n) =>
      chained((last) => ({
        value: nested(n, `{{ ${wrapped(5, last, 'not_null(', ')')} }}`, (inner) => [inner]),
        jmesPath: 'length(@)',
      })),
    4,
    180,
    DEEP_CHAIN,
  ],
  [
    'variables of nested braces',
    (n) => chained((last) => ({ value: wrapped(n, `{{ ${last} }}`, "{{ '", "' }}") })),
    0,
    14,
    DEEP_CHAIN,
  ],
  ['CEL variables of deep expressions', (n) => celChain((last) => wrapped(n, last, 'dyn(', ')')), 5, 50, DEEP_CHAIN],
])('%s', (_, make, few, many, limit) => {
  expect(judge(make(few))).toBe('pass');
  expect(judge(make(many))).toMatch(limit);
});

test('loops may nest as deep as a document can', () => {
  const loop = (body) => nested(95, body, (inner) => ({ foreach: [{ list: '[request.object]', ...inner }] }));
  expect(judge(policy({ validate: loop({ pattern: { kind: 'Pod' } }) }))).toBe('pass');
  expect(judge(policy({ mutate: loop({ patchStrategicMerge: { spec: { hostPID: false } } }) }))).toBe('pass');
});

test('a list of 200,000 items is no trouble for a function', () => {
  const list = `split('${'1,'.repeat(200_000)}1', ',')`;
  const queries = [`max(${list}[].to_number(@))`, `min(${list})`, `[${list}][]`, `join('', ${list})`, `sort(${list})`];
  for (const query of queries) expect(judge(querying(query))).toBe('pass');
  const range = 'lists.range(200000 + size(object))';
  const expressions = [`${range}.sum()`, `${range}.max()`, `size([${range}].flatten())`, `size(${range} + [1])`];
  for (const expression of expressions) expect(judge(checking(`${expression} > 0`))).toBe('pass');
});

test('a mutation may not add more than could be stored, though its parts are shared', () => {
  const copying = (count) =>
    patching([
      { op: 'add', path: '/a', value: ['x'.repeat(100_000)] },
      ...times(count, () => ({ op: 'copy', from: '/a', path: '/a/-' })),
    ]);
  expect(judge(copying(5))).toBe('pass');
  expect(judge(copying(15))).toContain('adds more than the limit of 2000000 values');
});

test.each(['abc', '^[a-z]{1,253}$', '(ab|c{10}){50}', String.raw`[]{]{100}\{100}\x{100}`, String.raw`\Q(abcd)\E{9}`])(
  'the size of the regular expression %s is known before it is compiled',
  (pattern) => {
    const ratio = (estimateRegex(pattern).instructions + 2) / compileRegex(pattern).instructions;
    expect(ratio).toBeGreaterThan(0.4);
    expect(ratio).toBeLessThan(10);
  },
);

test('what a resource supplies cannot fill the heap through a cache', () => {
  const [long, settings] = [`a${'.a'.repeat(300)}`, {}];
  expect(cachedQuery(long, settings)).not.toBe(cachedQuery(long, settings));
  const large = (at) => compileRegex(`${at}${'a{1000}'.repeat(19)}`);
  const first = large(0);
  times(11, (at) => large(at + 1));
  expect(large(0)).not.toBe(first);
});

test('the variables of one rule are bounded together', () => {
  // These texts are never flattened, so the test itself needs little memory.
  const context = times(21, (at) => ({
    name: `v${at}`,
    variable: { value: at ? `{{ v${at - 1} }}{{ v${at - 1} }}` : 'x'.repeat(8) },
  }));
  const listing = (count) => {
    const conditions = [{ key: times(count, () => '{{ not_null(v20) }}'), operator: 'Equals', value: 0 }];
    return policy({ context, validate: { deny: { conditions } } });
  };
  expect(judge(listing(5))).toBe('pass');
  expect(judge(listing(1000))).toContain('limit of 40000000 items');
});
