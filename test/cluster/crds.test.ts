import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { customResourceDefinitions } from '../../src/install/crds.ts';
import { startControlPlane } from './control-plane.js';

const POLICIES = '/apis/kyverno.io/v1/clusterpolicies';
const loop = { list: 'a', foreach: [{ list: 'b', pattern: { '=(x)': 1 } }] };
const policy = (name, validate) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name },
  spec: { rules: [{ name: 'r', match: { resources: { kinds: ['Pod'] } }, validate }] },
});

let cluster;

beforeAll(async () => {
  cluster = await startControlPlane();
  const file = join(cluster.folder, 'crds.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: customResourceDefinitions() }));
  expect(await cluster.kubectl('apply', '-f', file)).toMatchObject({ code: 0, stderr: '' });
  expect(await cluster.kubectl('wait', '--for=condition=Established', '--timeout=120s', 'crd', '--all')).toMatchObject({
    code: 0,
  });
});

afterAll(() => cluster?.stop());

test('a policy is stored whole with its defaults, and served in each version', async () => {
  await cluster.request('POST', POLICIES, policy('kept', { foreach: [loop] }));
  const { spec } = await cluster.request('GET', '/apis/kyverno.io/v2beta1/clusterpolicies/kept');
  expect(spec).toMatchObject({ background: true, validationFailureAction: 'Audit' });
  expect(spec.rules[0].validate).toEqual({ allowExistingViolations: true, foreach: [loop] });
  expect((await cluster.kubectl('get', 'cpol')).stdout).toMatch(/NAME +ADMISSION +BACKGROUND +READY/);
});

test('the API server refuses what the schema does', async () => {
  await expect(cluster.request('POST', POLICIES, policy('bad', { failureAction: 'Block' }))).rejects.toThrow(
    'Unsupported value',
  );
});
