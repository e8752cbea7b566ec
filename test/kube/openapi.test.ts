import { expect, test } from 'vitest';
import { builtinDiscovery, builtinSchema } from '../../src/kube/builtin.ts';
import { crdResources, crdSchema } from '../../src/kube/crd.ts';
import { schemaAt, strategicMergeKeys } from '../../src/kube/openapi.ts';
import { guessPlural } from '../../src/kube/plural.ts';
import { newSchemaErrors } from '../../src/kube/schema-faults.ts';

const pod = builtinSchema({ group: '', version: 'v1', kind: 'Pod' });

test('discovery has preferred versions first, and subresources', () => {
  const discovery = builtinDiscovery();
  expect(discovery.findKind({ kind: 'HorizontalPodAutoscaler' }).version).toBe('v2');
  expect(discovery.findKind({ kind: 'Event' }).group).toBe('');
  expect(discovery.resources.find((row) => row.subresource === 'exec')).toMatchObject({
    kind: 'Pod',
    bodyKind: { kind: 'PodExecOptions' },
  });
});

test('every built-in kind has a schema and the plural that would be guessed', () => {
  for (const row of builtinDiscovery().resources.filter(({ subresource }) => !subresource)) {
    expect(builtinSchema(row).title).toBe(row.kind);
    expect(guessPlural(row.kind)).toBe(row.resource);
  }
});

test.each([
  [['spec', 'containers'], ['name']],
  [
    ['spec', 'containers', 0, 'ports'],
    ['containerPort', 'protocol'],
  ],
  [['metadata', 'finalizers'], []],
  [['spec', 'tolerations'], undefined],
  [['constructor'], undefined],
])('merge keys of %j', (path, keys) => expect(strategicMergeKeys(schemaAt(pod, path))).toEqual(keys));

test('only the errors that a mutation added count, even if items moved', () => {
  const before = { spec: { containers: [{ name: 'a', imag: 'x' }] } };
  const sidecar = { name: 'b', resources: { limits: { cpu: 0.5, memory: '1Gi' } } };
  expect(newSchemaErrors(pod, before, { spec: { containers: [sidecar, { name: 'a', imag: 'x' }] } })).toEqual([]);
  expect(newSchemaErrors(pod, before, { ...before, metadata: { labels: { a: true }, lables: {} } })).toEqual([
    '/metadata/labels/a: expected a string, found a boolean',
    '/metadata/lables: unknown field "lables"',
  ]);
});

test('a CRD gives discovery rows and a schema', () => {
  const schema = { openAPIV3Schema: { type: 'object', properties: { size: { 'x-kubernetes-int-or-string': true } } } };
  const versions = [
    { name: 'v0', served: false },
    { name: 'v1', schema, subresources: { status: {} } },
  ];
  const crd = { spec: { group: 'example.com', scope: 'Cluster', names: { kind: 'Mouse', plural: 'mice' }, versions } };
  expect(crdResources(crd)).toMatchObject([
    { resource: 'mice', version: 'v1', namespaced: false },
    { subresource: 'status' },
  ]);
  expect(newSchemaErrors(crdSchema(crd, 'v1'), {}, { metadata: { name: 'a' }, size: true })).toEqual([
    '/size: expected a string or an integer, found a boolean',
  ]);
  schema.openAPIV3Schema = { properties: { size: { enum: 1 } } };
  expect(crdSchema(crd, 'v1')).toBeUndefined();
  expect(crdResources({ spec: 1 })).toEqual([]);
});
