import { expect, test } from 'vitest';
import { exceptionFor, labelPolicy, namePolicy, tenantPod } from '../../bench/inputs/tenants.js';
import { storedRequest } from '../../src/cluster/scan-types.ts';
import { ScanPlan } from '../../src/controllers/scan/plan.ts';
import { compile } from '../../src/engine/compile.ts';
import { noPorts } from '../../src/index.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';

const tenant = (namespace, forbidden?) => namePolicy({ name: 'tenant', namespace, forbidden });
const shared = (matches?) => namePolicy({ name: 'shared', matches });
const [a, b, everywhere] = [tenant('a'), tenant('b'), shared()];

/** What a scan must do again when the first documents become the second. */
function changeOf(before, after) {
  const documents = new Map([...before, ...after].map((value) => [value, { value }]));
  const documentsOf = (values) => values.map((value) => documents.get(value));
  const previous = compile(documentsOf(before));
  const plan = new ScanPlan([previous], builtinDiscovery(), () => true);
  const { rescans, stale } = plan.update([compile(documentsOf(after), { previous })], builtinDiscovery());
  const { units = [], namespaces } = rescans.get('pods') ?? {};
  return { units: [...units], lists: namespaces?.lists ?? [], stale: stale.lists, scans: plan.types.has('pods') };
}

test.each([
  ["an edit of a tenant's policy", [a, b], [a, tenant('b', 'other')], 'b/tenant', ['b']],
  ["a tenant's new exception", [a, b], [a, b, exceptionFor(b, 'b')], 'b/tenant', ['b']],
  ['a removed exception', [everywhere, a, exceptionFor(everywhere, 'a')], [everywhere, a], 'shared', ['a']],
  ['an exception with a wildcard', [everywhere], [everywhere, exceptionFor(everywhere, 'a*')], 'shared', [undefined]],
  ['an edit of a cluster-wide policy', [everywhere, a], [shared(), a], 'shared', [undefined]],
])('%s has only its own rule judged again, and only where it counts', (_, before, after, policy, lists) => {
  expect(changeOf(before, after)).toEqual({ units: [`kyverno ${policy} name`], lists, stale: [], scans: true });
});

test('an exception that expires has its rule judged again, once', () => {
  const exception = exceptionFor(everywhere, 'a');
  exception.metadata.labels = { 'cleanup.kyverno.io/ttl': '2999-01-01' };
  const sets = [compile([everywhere, exception].map((value) => ({ value })))];
  const plan = new ScanPlan(sets, builtinDiscovery(), () => true);
  const expiry = Date.parse('2999-01-01');
  expect(plan.nextExpiry).toBe(expiry);
  const listsAt = (now) => plan.update(sets, builtinDiscovery(), now).rescans.get('pods')?.namespaces.lists;
  expect([expiry, expiry + 1, expiry + 2].map(listsAt)).toEqual([undefined, ['a'], undefined]);
  expect(plan.nextExpiry).toBe(Infinity);
});

test('a rule that moves to another namespace is judged again in both', () => {
  expect(changeOf([shared('a')], [shared('b')]).lists).toEqual(['a', 'b']);
});

test('a deleted policy leaves stale rows where it applied, and a type is scanned while a rule is about it', () => {
  expect(changeOf([a, b], [a])).toEqual({ units: [], lists: [], stale: ['b'], scans: true });
  expect(changeOf([everywhere], [])).toEqual({ units: [], lists: [], stale: [undefined], scans: false });
});

test("a stored Pod is judged by its own tenant's rules, and by each mutation alone", async () => {
  const policies = [a, b, ...['one', 'two'].map((name) => labelPolicy({ cel: true, name }))];
  const plan = new ScanPlan([compile(policies.map((value) => ({ value })))], builtinDiscovery(), () => true);
  const { row, all } = plan.types.get('pods');
  const results = await all.evaluate(storedRequest(row, tenantPod('a', 'forbidden', { two: 'set' })), noPorts);
  expect(results.map(({ policy, outcome }) => `${policy.namespace ?? policy.name} ${outcome.status}`)).toEqual([
    'a fail',
    'one fail',
    'two pass',
  ]);
});
