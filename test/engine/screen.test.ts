import fc from 'fast-check';
import { expect, test } from 'vitest';
import { REQUESTS_BEFORE_SCREENING } from '../../src/engine/screen.ts';
import { compile, evaluate, noPorts } from '../../src/index.ts';
import { shapeOf } from '../../src/rules/classic/pattern/shape.ts';
import { compileMatcher } from '../../src/rules/classic/pattern/matcher.ts';
import { ShapeTree } from '../../src/engine/shape-tree.ts';
import { admissionOf, pod, policy } from '../classic/harness.ts';

const KEYS = ['a', 'b', 'constructor'];
const ANCHORED = ['a', 'b', '=(a)', '=(b)', '=(a)', '=(b)', 'X(a)', 'X(b)', '(a)', '<(b)', '^(a)', '+(a)', '=(a*)'];
const LEAVES = [null, true, 0, 1, 'x', '*', '?*', '!x', 'x | y', '>0', 'true'];

const nested = (keys, leaves) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...leaves),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...keys), tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  })).value;

test('a value that has the shape of a pattern matches it, whatever other shapes share the tree', () => {
  let fits = 0;
  const patterns = fc.array(nested([...ANCHORED, '=(constructor)'], LEAVES), { minLength: 1, maxLength: 30 });
  const property = fc.property(patterns, fc.array(nested(KEYS, [null, true, 0, 1, '', 'x', 'y'])), (all, values) => {
    const shaped = all.filter(shapeOf);
    const tree = new ShapeTree();
    shaped.forEach((pattern, place) => tree.add(shapeOf(pattern), 1 << place));
    for (const value of values) {
      const misfits = tree.misfits(value);
      for (const pattern of shaped.filter((_, place) => !(misfits & (1 << place)))) {
        fits++;
        expect(compileMatcher(pattern)(value)).toBeUndefined();
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(fits).toBeGreaterThan(1000);
});

const UNPRIVILEGED = { spec: { containers: [{ '=(securityContext)': { '=(privileged)': false } }] } };
const checking = (name, rule, spec) =>
  policy({ validate: { failureAction: 'Enforce', pattern: UNPRIVILEGED }, ...rule }, spec, { name });
const inNamespace = (namespace) => ({ any: [{ resources: { namespaces: [namespace] } }] });

const DOCUMENTS = [
  ...Array.from({ length: 40 }, (_, at) =>
    checking(`label-${at}`, { validate: { pattern: { metadata: { '=(labels)': { '=(size)': `<${at}` } } } } }),
  ),
  checking('plain'),
  checking('broken', { validate: { pattern: UNPRIVILEGED, mesage: 'a typo' } }),
  checking('excluding', { exclude: inNamespace('shop') }),
  checking('by-name', { match: { any: [{ resources: { kinds: ['Pod'], names: ['other'] } }] } }),
  checking('by-namespace-label', {
    match: { any: [{ resources: { kinds: ['Pod'], namespaceSelector: { matchLabels: { tier: 'gold' } } } }] },
  }),
  checking('on-update', { match: { any: [{ resources: { kinds: ['Pod'], operations: ['UPDATE'] } }] } }),
  checking('never', { preconditions: { all: [{ key: 'a', operator: 'Equals', value: 'b' }] } }),
  checking('with-properties', { reportProperties: { name: '{{ request.name }}' } }),
  checking('warning', {}, { emitWarning: true }),
  checking('with-variable', { validate: { pattern: { metadata: { name: '!{{ request.name }}' } } } }),
  checking('named', { validate: { pattern: { metadata: { name: 'web', namespace: 'shop' } } } }),
  checking('either', { validate: { anyPattern: [UNPRIVILEGED, { metadata: { name: '?*' } }] } }),
  checking('excepted'),
  checking('mutated', { validate: { pattern: { metadata: { 'X(annotations)': null } } } }),
  policy({ mutate: { patchStrategicMerge: { metadata: { annotations: { seen: 'yes' } } } } }, {}, { name: 'mutating' }),
  policy(
    ['first', 'second'].map((name) => ({ name, validate: { pattern: UNPRIVILEGED } })),
    { applyRules: 'One' },
    { name: 'one' },
  ),
  {
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'shop', namespace: 'thyra' },
    spec: { exceptions: [{ policyName: 'excepted', ruleNames: ['*'] }], match: inNamespace('shop') },
  },
].map((value) => ({ value }));

const privileged = pod({ containers: [{ name: 'app', image: 'nginx', securityContext: { privileged: true } }] });
const deploymentOf = ({ metadata, spec }) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata,
  spec: { template: { spec } },
});

test.each([
  ['a good Pod', admissionOf(pod({}, { labels: { size: '35' } })), true],
  ['a bad Pod', admissionOf(privileged), true],
  ['a Pod of another namespace', admissionOf(pod({}, { namespace: 'bank', name: 'other' })), true],
  ['an update', admissionOf(privileged, { operation: 'UPDATE', oldObject: privileged }), true],
  ['a good Deployment', admissionOf(deploymentOf(pod())), true],
  ['a bad Deployment', admissionOf(deploymentOf(privileged)), true],
  ['a deletion', admissionOf(pod(), { operation: 'DELETE', object: null, oldObject: pod() }), false],
])('%s gets the same results with a screen as without', (_, admission, isScreened) => {
  const set = compile(DOCUMENTS, { exceptionNamespaces: ['thyra'] });
  const runs = Array.from(
    { length: REQUESTS_BEFORE_SCREENING + 2 },
    () => evaluate(set, { admission }, noPorts).results,
  );
  const untimed = (results) =>
    results.map(({ policy: { name }, rule, outcome, actions }) => [name, rule.name, outcome, actions]);
  expect(untimed(runs.at(-1))).toEqual(untimed(runs[0]));
  // Only a screen gives two requests the very same result.
  expect(runs.at(-1).some((result) => runs.at(-2).includes(result))).toBe(isScreened);
});
