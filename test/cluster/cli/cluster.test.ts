import { spawnSync } from 'node:child_process';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseYaml } from '../../../src/values/yaml.ts';
import { denyIf, noLatest, pod, policy, workspace } from '../../cli/workspace.ts';
import { startControlPlane } from '../control-plane.js';
import { program } from '../programs.js';
import { yamlTexts } from './yaml-texts.js';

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

test('YAML is read as kubectl reads it, and refused where kubectl refuses it', () => {
  const texts = yamlTexts(Number(process.env.THYRA_SEED ?? 1), 500).map(
    (body, at) => `apiVersion: a.example/v1\nkind: A\nmetadata:\n  name: t${at}\n${body}`,
  );
  const { folder } = workspace(Object.fromEntries(texts.map((text, at) => [`${at}.yaml`, text])));
  const args = ['--kubeconfig', plane.kubeconfig, 'label', '--local', '-f', folder, 'a=b', '-o', 'jsonpath={@}{"\\n"}'];
  const { stdout } = spawnSync(program('kubectl'), args, { encoding: 'utf8', maxBuffer: 2 ** 26 });
  const printed = stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const theirs = new Map(printed.map((value) => [value.metadata.name, { ...value, metadata: null }]));
  expect(theirs.size).toBeGreaterThan(texts.length / 2);
  expect(theirs.size).toBeLessThan(texts.length);
  for (const [at, text] of texts.entries()) {
    let ours;
    try {
      ours = JSON.parse(JSON.stringify({ ...parseYaml(text), metadata: null }));
    } catch {
      ours = undefined;
    }
    expect.soft(ours, text).toEqual(theirs.get(`t${at}`));
  }
});
