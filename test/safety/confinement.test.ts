import { expect, test, vi } from 'vitest';
import { refuseOutside } from '../../src/controllers/framework/failures.ts';
import { accessOf } from '../../src/images/registry/access.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import * as cel from '../cel-kinds/harness.ts';
import { outcomes, pod, policy, run, saying } from '../classic/harness.ts';

const OUTSIDE = { status: 'error', message: expect.stringContaining('may not reach into namespace bank') };
const AIMED = '{{ request.object.metadata.labels.aim }}';

function tenantRule(rule, ports, aim = 'bank') {
  const tenant = policy(rule, {}, { namespace: 'shop' });
  return outcomes(run(tenant, pod({}, { labels: { aim } }), { ports: { discovery: builtinDiscovery, ...ports } }));
}

const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a', namespace: 'shop' } };
const made = { apiVersion: 'v1', kind: 'Secret', name: 'b' };

test.each([
  ['writes', { ...made, namespace: AIMED, data: {} }],
  ['clones to', { ...made, namespace: AIMED, clone: { namespace: 'shop', name: 'a' } }],
  ['clones from', { ...made, namespace: 'shop', clone: { namespace: AIMED, name: 'a' } }],
  ['clones a list to', { namespace: AIMED, cloneList: { namespace: 'shop', kinds: ['v1/Secret'] } }],
  ['clones a list from', { namespace: 'shop', cloneList: { namespace: AIMED, kinds: ['v1/Secret'] } }],
])('a namespaced policy %s no namespace that a variable names', (_, generate) => {
  const ports = { getResource: () => secret, listResources: () => [secret] };
  expect(tenantRule({ generate }, ports, 'shop')).toMatchObject([{ status: 'pass' }]);
  expect(tenantRule({ generate }, ports)).toMatchObject([OUTSIDE]);
});

test('nor changes a target there that an expression makes up', async () => {
  const mutating = cel.policy('NamespacedMutatingPolicy', {
    evaluation: { mutateExisting: { enabled: true } },
    targetMatchConstraints: { expression: 'object.data.target' },
    mutations: [
      { patchType: 'JSONPatch', jsonPatch: { expression: "[JSONPatch{op: 'add', path: '/data', value: {}}]" } },
    ],
  });
  const target = cel.configMap('theirs', {}, { namespace: 'bank' });
  const { outcomes: found } = await cel.run(mutating, cel.configMap('own', { target }), { phases: ['mutateExisting'] });
  expect(found).toMatchObject([OUTSIDE]);
});

test('nor one of another kind than its text names', async () => {
  const mutating = cel.policy('NamespacedMutatingPolicy', {
    evaluation: { mutateExisting: { enabled: true } },
    targetMatchConstraints: { expression: "resource.Get('v1', 'configmaps', 'list')" },
    mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: '[]' } }],
  });
  const holding = async (kind) => {
    const existing = [{ ...cel.configMap('list'), items: [{ ...cel.configMap('cap'), kind }] }];
    return (await cel.run(mutating, cel.configMap(), { phases: ['mutateExisting'], existing })).outcomes;
  };
  expect(await holding('ConfigMap')).toMatchObject([{ status: 'pass' }]);
  expect(await holding('ResourceQuota')).toEqual([
    { status: 'error', message: expect.stringContaining('may not write a ResourceQuota') },
  ]);
});

test.each([
  ["serviceAccount('bank', 'teller').group('').resource('secrets').namespace('shop')", 'pass'],
  ["serviceAccount('bank', 'teller').group('').resource('secrets').namespace('bank')", 'error'],
  ["serviceAccount('shop', 'web').group('').resource('secrets')", 'error'],
  ["serviceAccount('shop', 'web').path('/metrics')", 'error'],
  ["group('').resource('nodes')", 'pass'],
])('it asks what others may do only in its namespace: %s', async (question, status) => {
  const validations = [{ expression: `authorizer.${question}.check('get').allowed()` }];
  const ports = { authorize: vi.fn(() => ({ allowed: true })) };
  const { statuses } = await cel.run(cel.policy('NamespacedValidatingPolicy', { validations }), cel.configMap(), {
    ports,
  });
  expect([statuses, ports.authorize.mock.calls.length]).toEqual([[status], status === 'pass' ? 1 : 0]);
});

test.each([
  ['k8s://shop/{{ request.name }}', 1],
  [AIMED, 0],
])('it reads a key only from a Secret that its text states: %s', (publicKeys, reads) => {
  const getResource = vi.fn();
  const images = { signatures: { resolve: () => ({ digest: `sha256:${'0'.repeat(64)}` }) } };
  const entry = { imageReferences: ['*'], useCache: false, attestors: [{ entries: [{ keys: { publicKeys } }] }] };
  const [outcome] = tenantRule({ verifyImages: [entry] }, { getResource, images }, 'k8s://shop/web');
  expect([outcome.status, getResource.mock.calls.length]).toEqual(['fail', reads]);
});

test.each(['bank', undefined])('a controller does not write for it in the namespace %s', (namespace) => {
  expect(() => refuseOutside({ namespace: 'shop' }, 'shop')).not.toThrow();
  expect(() => refuseOutside({ namespace: 'shop' }, namespace)).toThrow('may not write outside it');
});

test('the API path that is sent is the one that was checked', () => {
  const apiCall = vi.fn(() => 'found');
  const context = [{ name: 'found', apiCall: { urlPath: `/api/v1/namespaces/${AIMED}/../shop/pods` } }];
  tenantRule(saying('{{ found }}', { context }), { apiCall });
  expect(apiCall.mock.calls).toMatchObject([[{ path: '/api/v1/namespaces/shop/pods' }]]);
});

test('an API path does not climb out of the namespace after a name that starts with a dot', () => {
  const apiCall = vi.fn(() => 'found');
  const context = [{ name: 'found', apiCall: { urlPath: `/api/v1/namespaces/shop/.a/../../${AIMED}/secrets` } }];
  const conditions = [{ key: '{{ found }}', operator: 'Equals', value: 'found' }];
  const [{ message }] = tenantRule({ context, validate: { deny: { conditions } } }, { apiCall });
  expect(message).toContain('lies outside it');
  expect(apiCall).not.toHaveBeenCalled();
});

test("it reads an image's data with none of the engine's credentials", () => {
  const settings = { namespace: 'thyra', pullSecrets: ['global', 'shop/global'] };
  const data = (query) => ({ access: accessOf(query, settings) });
  const context = [{ name: 'image', imageRegistry: { reference: 'registry.test/app' } }];
  const [{ message }] = tenantRule(saying('may use {{ image.access }}', { context }), { images: { data } });
  expect(message).toBe('may use {"insecure":false,"namespaced":true,"providers":[],"secrets":[]}');
});
