import { afterAll, beforeAll, expect, test } from 'vitest';
import { denyIf, noLatest, pod, policy, workspace } from '../../cli/workspace.ts';
import { startControlPlane } from '../control-plane.js';

let plane;

beforeAll(async () => {
  plane = await startControlPlane();
  await plane.apply([
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { tier: 'prod' } } },
    pod('bad', 'a:latest', { namespace: 'shop' }),
    pod('good', 'a:1', { namespace: 'shop' }),
    pod('elsewhere', 'a:latest', { namespace: 'default' }),
  ]);
});
afterAll(() => plane?.stop());

const files = {
  'all.yaml': policy('pinned', noLatest()),
  'prod.yaml': policy('pinned', noLatest(), { namespaceSelector: { matchLabels: { tier: 'prod' } } }),
  'quota.yaml': policy('quota', {
    context: [
      {
        name: 'pods',
        apiCall: { urlPath: '/api/v1/namespaces/{{ request.namespace }}/pods', jmesPath: 'length(items)' },
      },
    ],
    ...denyIf('{{ pods }}', 'Equals', 2),
  }),
  'new.yaml': pod('new', 'a:1', { namespace: 'shop' }),
};

test.each([
  ['all.yaml', ['elsewhere fail', 'bad fail', 'good pass']],
  ['all.yaml -n default', ['elsewhere fail']],
  ['all.yaml -r bad', ['bad fail']],
  ['prod.yaml', ['bad fail', 'good pass']],
  ['quota.yaml -r new.yaml', ['new fail']],
])('apply %s --cluster', (line, rows) => {
  const { status, stdout } = workspace(files).run(
    `apply ${line} --cluster --kubeconfig ${plane.kubeconfig} --output-format json`,
  );
  expect(JSON.parse(stdout).results.map(({ resources, result }) => `${resources[0].name} ${result}`)).toEqual(rows);
  expect(status).toBe(1);
});

test('a name that the cluster lacks is an error', () => {
  const { status, stderr } = workspace(files).run(`apply all.yaml -r gone --cluster --kubeconfig ${plane.kubeconfig}`);
  expect([status, stderr]).toEqual([2, expect.stringContaining('gone: neither a file nor a resource')]);
});

test('diff --cluster lists what a wider policy would block', () => {
  const { stdout } = workspace(files).run(`diff prod.yaml all.yaml --cluster --kubeconfig ${plane.kubeconfig}`);
  expect(stdout).toMatch(/^newly blocked: default\/Pod\/elsewhere\n.*\n3 resources: 1 newly blocked\n$/);
});
