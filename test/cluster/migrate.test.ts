// Kyverno types and scopes its lookups more strictly than Thyra, so the self-check cannot tell if it runs the output.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { classic, convert, pod } from '../convert/harness.ts';
import { temporaryFolder } from './child.js';
import { program } from './programs.js';

const folder = temporaryFolder('migrate');
afterAll(() => folder.remove());

function kyverno(policy, resources, spec) {
  const context = { apiVersion: 'cli.kyverno.io/v1alpha1', kind: 'Context', spec };
  for (const [name, documents] of Object.entries({ policies: convert(policy), resources, context: [context] }))
    writeFileSync(join(folder.path, `${name}.yaml`), documents.map((each) => JSON.stringify(each)).join('\n---\n'));
  const args = ['apply', 'policies.yaml', '-r', 'resources.yaml', '--context-file', 'context.yaml'];
  const { stdout, stderr } = spawnSync(program('kyverno'), args, { cwd: folder.path, encoding: 'utf8' });
  return stdout + stderr;
}

test('Kyverno runs a converted loop over listed resources', () => {
  const apiCall = { urlPath: '/api/v1/namespaces/shop/services', jmesPath: 'items[].metadata.name' };
  const all = [{ key: '{{ request.object.metadata.name }}', operator: 'AnyNotIn', value: '{{ served }}' }];
  const policy = classic({ context: [{ name: 'served', apiCall }], validate: { deny: { conditions: { all } } } });
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web', namespace: 'shop' } };
  const said = kyverno(policy, [pod(), pod({}, { name: 'stray' })], { resources: [service] });
  expect(said).toContain('shop/Pod/stray failed');
  expect(said).toContain('pass: 1, fail: 1, warn: 0, error: 0');
});

test('Kyverno runs a converted mutation that looks something up for each item', () => {
  const imageRegistry = { reference: '{{ element.image }}', jmesPath: 'resolvedImage' };
  const patchStrategicMerge = { spec: { containers: [{ name: '{{ element.name }}', image: '{{ pinned }}' }] } };
  const foreach = [
    { list: 'request.object.spec.containers', context: [{ name: 'pinned', imageRegistry }], patchStrategicMerge },
  ];
  const resolvedImage = `nginx@sha256:${'a'.repeat(64)}`;
  const said = kyverno(classic({ mutate: { foreach } }), [pod()], { images: [{ image: 'nginx:1', resolvedImage }] });
  expect(said).toContain(`image: ${resolvedImage}`);
});

test('Kyverno runs a converted mutation whose lookup depends on the request', () => {
  const context = [{ name: 'own', configMap: { namespace: 'shop', name: '{{ request.operation }}' } }];
  const patchStrategicMerge = { metadata: { labels: { team: '{{ own.data.team }}' } } };
  const metadata = { name: 'CREATE', namespace: 'shop' };
  const resources = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { team: 'blue' } }];
  expect(kyverno(classic({ context, mutate: { patchStrategicMerge } }), [pod()], { resources })).toContain(
    'team: blue',
  );
});
