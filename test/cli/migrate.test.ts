import { expect, test } from 'vitest';
import { pod, policy, workspace } from './workspace.ts';

const tagged = policy('tagged', {
  validate: { pattern: { spec: { containers: [{ '(name)': 'app', image: '!*:latest' }] } } },
});
const row = (result, name) => ({ policy: 'tagged', rule: 'check', kind: 'Pod', result, resources: [name] });
const files = {
  'old/tagged.yaml': tagged,
  'old/.kyverno-test/pods.yaml': [
    pod('good', 'a:1'),
    pod('bad', 'a:latest'),
    { ...pod('other'), spec: { containers: [{ name: 'b', image: 'b' }] } },
  ],
  'old/.kyverno-test/kyverno-test.yaml': {
    apiVersion: 'cli.kyverno.io/v1alpha1',
    kind: 'Test',
    metadata: { name: 'tagged' },
    policies: ['../tagged.yaml'],
    resources: ['pods.yaml'],
    results: [row('pass', 'good'), row('fail', 'bad'), row('skip', 'other')],
  },
};

test('it writes the policy and a suite that passes, and says that old and new are equivalent', () => {
  const { run, read } = workspace(files);
  const { status, stderr } = run('migrate old/tagged.yaml -o new');
  expect(stderr).toContain('tagged: proved equivalent');
  expect(status).toBe(0);
  expect(read('new/tagged.yaml')).toContain('kind: ValidatingPolicy');
  expect(read('new/.kyverno-test/kyverno-test.yaml')).toContain('isValidatingPolicy: true');
  const tested = run('test new --strict');
  expect([tested.status, tested.stdout]).toEqual([0, expect.stringContaining('3 tests passed')]);
}, 60_000);

test('a policy that cannot be converted is named with its line and copied, and the others are still written', () => {
  const byRole = policy('by-role', { exclude: { any: [{ clusterRoles: ['admin'] }] }, validate: { deny: {} } });
  const { run, read } = workspace({ 'a.yaml': tagged, 'b.yaml': byRole });
  const { status, stderr } = run('migrate a.yaml b.yaml --to native -o new');
  expect(stderr).toMatch(/b\.yaml:\d+:\d+: error: cannot convert roles or clusterRoles/);
  expect([status, read('new/b.yaml')]).toEqual([1, read('b.yaml')]);
  expect(read('new/a.yaml')).toContain('kind: ValidatingAdmissionPolicy');
}, 60_000);

test('a policy whose kind is misspelt is not passed over', () => {
  const { run } = workspace({ 'a.yaml': tagged, 'b.yaml': { ...tagged, kind: 'Clusterpolicy' } });
  const { status, stderr } = run('migrate a.yaml b.yaml');
  expect(stderr).toMatch(/b\.yaml:\d+:\d+: error: only ClusterPolicy/);
  expect([status, stderr]).toEqual([1, expect.stringContaining('1 of 2 policies converted')]);
}, 60_000);

test('it never writes over its input', () => {
  const { run, read } = workspace({ 'a.yaml': tagged });
  const { status, stderr } = run('migrate a.yaml -o .');
  expect([status, stderr]).toEqual([2, expect.stringContaining('would be overwritten')]);
  expect(read('a.yaml')).toContain('kind: ClusterPolicy');
}, 60_000);

test('it shows a request on which the conversion is stricter, and converts all the same', () => {
  const conditions = {
    all: [{ key: '{{ request.object.metadata.annotations.team }}', operator: 'AnyNotIn', value: ['a'] }],
  };
  const { run } = workspace({
    'old.yaml': policy('hosts', { validate: { deny: { conditions } } }, { kinds: ['Service'] }),
  });
  const { status, stderr } = run('migrate old.yaml');
  expect(stderr).toMatch(
    /hosts: agrees on \d+ samples .*; it fails some requests that the original passes\n +CREATE of this Service:/,
  );
  expect(status).toBe(0);
});
