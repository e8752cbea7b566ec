import { expect, test, vi } from 'vitest';
import { MissingEntryError } from '../../src/runtime/ports.ts';
import { configMap, load, policy, run } from './harness.ts';

const checking = (expression, kind = 'ValidatingPolicy') => policy(kind, { validations: [{ expression }] });
const existing = [
  configMap('a', { n: '1' }, { labels: { team: 'x' } }),
  configMap('b'),
  configMap('c', {}, { namespace: 'vault' }),
];

test.each([
  "resource.Get('v1', 'configmaps', 'shop', 'a').data.n == '1'",
  "resource.get(resource.toGVR('v1', 'ConfigMap'), 'shop', 'a').data.n == '1'",
  "dyn(resource.get('v1', 'configmaps', 'shop', 'absent')) == null",
  "resource.List('v1', 'configmaps', '').items.size() == 3",
  "resource.list('v1', 'configmaps', 'shop', {'team': 'x'}).items.map(i, i.metadata.name) == ['a']",
])('%s', async (expression) => {
  expect((await run(checking(expression), configMap(), { existing })).statuses).toEqual(['pass']);
});

test('a lookup that fails is an error', async () => {
  const ports = { listResources: () => Promise.reject(new Error('forbidden')) };
  const { outcome } = await run(checking("resource.List('v1', 'pods', '').items.size() == 0"), configMap(), { ports });
  expect(outcome).toMatchObject({ status: 'error', message: 'error: failed to list resource: forbidden' });
});

test('resource.Post sends its body to the collection, and to nothing that a resource names', async () => {
  const apiCall = vi.fn(async () => ({ ok: true }));
  const posting = checking("resource.Post('v1', 'pods', object.data.where, {'a': 1}).ok == true");
  expect((await run(posting, configMap('a', { where: 'shop' }), { ports: { apiCall } })).statuses).toEqual(['pass']);
  expect((await run(posting, configMap('a', { where: '../nodes' }), { ports: { apiCall } })).statuses).toEqual([
    'error',
  ]);
  expect(apiCall.mock.calls).toEqual([[{ method: 'POST', path: '/api/v1/namespaces/shop/pods', body: { a: 1 } }]]);
});

test('http gives the status and the fields of the reply, and is called once', async () => {
  const http = vi.fn(async () => ({ status: 403, body: { why: 'no' } }));
  const expression = `cel.bind(r, http.Client('pem').post('https://a.test', {'n': 1}, {'k': 'v'}),
    r.statusCode == 403 && r.why == 'no' && r.body.why == 'no' && r.size() == 2)`;
  expect((await run(checking(expression), configMap(), { ports: { http } })).statuses).toEqual(['pass']);
  const call = { method: 'POST', url: 'https://a.test', body: { n: 1 }, headers: { k: 'v' }, caBundle: 'pem' };
  expect(http.mock.calls).toEqual([[call]]);
});

test('globalContext and image metadata', async () => {
  const ports = {
    globalContext: async (name, projection) => `${name}/${projection}`,
    images: { data: async () => ({ identifier: '1', resolvedImage: 'app@sha256:0', configData: { os: 'linux' } }) },
  };
  const expression = `globalContext.get('e', 'p') == 'e/p' &&
    cel.bind(i, image.GetMetadata('app:1'), i.config.os == 'linux' && i.tag == '1' && i.digest == 'sha256:0')`;
  expect((await run(checking(expression), configMap(), { ports })).statuses).toEqual(['pass']);
});

test.each([
  [new MissingEntryError('e'), 'pass'],
  [new Error('not ready'), 'error'],
])('only a global context entry that does not exist is null: %s', async (error, status) => {
  const ports = { globalContext: () => Promise.reject(error) };
  expect((await run(checking("globalContext.Get('e') == null"), configMap(), { ports })).statuses).toEqual([status]);
});

test('the authorizer asks about the user, or about a service account', async () => {
  const authorize = vi.fn(async () => ({ allowed: true }));
  const expression = `authorizer.requestResource.check('delete').allowed() &&
    authorizer.serviceAccount('ops', 'bot').path('/healthz').check('get').allowed()`;
  const { statuses } = await run(checking(expression, 'ValidatingAdmissionPolicy'), configMap(), {
    ports: { authorize },
  });
  expect(statuses).toEqual(['pass']);
  expect(authorize.mock.calls.flat()).toMatchObject([
    { user: { username: 'ada' }, resourceAttributes: { verb: 'delete', resource: 'configmaps', namespace: 'shop' } },
    { user: { username: 'system:serviceaccount:ops:bot' }, nonResourceAttributes: { path: '/healthz', verb: 'get' } },
  ]);
});

test('a namespaced policy reads its own namespace alone', async () => {
  const statusOf = async (expression) =>
    (await run(checking(expression, 'NamespacedValidatingPolicy'), configMap(), { existing })).outcome.status;
  expect(await statusOf("resource.List('v1', 'configmaps').items.size() == 2")).toBe('pass');
  expect(await statusOf("resource.List('v1', 'nodes').items.size() == 0")).toBe('error');
});

test.each(["resource.Get('v1', 'configmaps', 'vault', 'c').size() > 0", "http.Get('https://a.test').ok == true"])(
  'a namespaced policy is refused for %s',
  (expression) => {
    expect(load(checking(expression)).diagnostics).toEqual([]);
    expect(load(checking(expression, 'NamespacedValidatingPolicy')).policies[0].rules[0].broken).toBeDefined();
  },
);
