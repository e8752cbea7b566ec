import { expect, test } from 'vitest';
import { testFile } from '../../src/offline/input/file-schemas.ts';
import { loadSuite } from '../../src/offline/suite/load.ts';
import { runSuite } from '../../src/offline/suite/run.ts';
import { readTypedFile } from '../../src/offline/input/typed-file.ts';
import { addLabel, denyIf, noLatest, pod, policy, toText } from '../cli/workspace.ts';

async function reasons(rule, fields, more = {}) {
  const files = {
    p: rule.kind ? rule : policy('p', rule),
    r: [pod('a', 'x:1'), pod('b', 'x:latest', { labels: { app: 'b' } })],
    ...more,
  };
  const reader = { read: async (file) => [{ file, text: toText(files[file]) }], beside: (_, path) => path };
  const [{ value, origin }] = readTypedFile(
    { file: 't', text: toText({ policies: ['p'], resources: ['r'], ...fields }) },
    testFile,
  );
  const { rows } = await runSuite(await loadSuite(value, origin, reader));
  return rows.map(({ reason }) => reason);
}

const on = (name, result, more = {}) => ({ policy: 'p', rule: 'check', resources: [name], result, ...more });
const lookup = (entry) => ({ context: [{ name: 'found', ...entry }], ...denyIf('{{ found }}', 'Equals', 1) });

test('an unknown policy fails, and an unknown rule or resource checks nothing', async () => {
  const results = [on('a', 'pass', { policy: 'q' }), on('a', 'pass', { rule: 'x' }), on('c', 'pass'), on('b', 'pass')];
  expect(await reasons(noLatest(), { results })).toEqual(['Not found', 'Excluded', 'Excluded', 'Want pass, got fail']);
});

test('resources are chosen by name, by namespace, by type or all together', async () => {
  const resourceSpecs = [{ version: 'v1', kind: 'Pod', name: 'b' }];
  const results = [
    on('default/a', 'pass'),
    on('a', 'fail', { resources: [], resourceSpecs }),
    on('a', 'pass', { resources: null }),
  ];
  expect(await reasons(noLatest(), { results })).toEqual(['Ok', 'Ok', 'Ok', 'Want pass, got fail']);
});

test("the operation comes from the expectation, then a resource's values, then the global ones", async () => {
  const policies = [{ name: 'p', resources: [{ name: 'b', values: { 'request.operation': 'CREATE' } }] }];
  const values = { globalValues: { 'request.operation': 'DELETE' }, policies };
  const results = [on('a', 'fail'), on('b', 'pass'), on('b', 'fail', { operation: 'DELETE' })];
  const rule = policy('p', denyIf('{{ request.operation }}', 'Equals', 'DELETE'), { operations: ['CREATE', 'DELETE'] });
  expect(await reasons(rule, { values, results })).toEqual(['Ok', 'Ok', 'Ok']);
});

test('a value under request.object changes what a pattern sees', async () => {
  const rule = { validate: { pattern: { metadata: { labels: { 'a.io/b': 'c' } } } } };
  const values = { globalValues: { 'request.object.metadata.labels."a.io/b"': 'c' } };
  expect(await reasons(rule, { values, results: [on('a', 'pass')] })).toEqual(['Ok']);
});

test('validation sees the mutations of a later policy that has other values', async () => {
  const p = [
    policy('p', { validate: { pattern: { metadata: { labels: { t: 'u' } } } } }),
    policy('m', { context: [{ name: 't', configMap: { name: 't' } }], ...addLabel({ t: '{{ t }}' }) }),
  ];
  const values = { policies: [{ name: 'm', resources: [{ name: 'a', values: { t: 'u' } }] }] };
  expect(await reasons({}, { values, results: [on('a', 'pass')] }, { p })).toEqual(['Ok']);
});

test('a lookup that files cannot answer gives way to a default', async () => {
  const context = [{ name: 'found', apiCall: { urlPath: '/version' } }];
  const rule = { context, ...denyIf("{{ found.major || 'none' }}", 'Equals', 'none') };
  expect(await reasons(rule, { results: [on('a', 'fail')] })).toEqual(['Ok']);
});

test('a user has the roles of the UserInfo file', async () => {
  const rule = { ...noLatest(), exclude: { any: [{ clusterRoles: ['admin'] }] } };
  expect(
    await reasons(rule, { userinfo: 'u', results: [on('b', 'fail')] }, { u: { clusterRoles: ['admin'] } }),
  ).toEqual(['Excluded']);
});

test.each([
  ['/api/v1/namespaces/default/pods?labelSelector=app in (b,c),!x', 'fail'],
  ['/api/v1/pods?fieldSelector=metadata.name!=a', 'fail'],
  ['/api/v1/pods', 'pass'],
  ['/api/v1/namespaces/other/pods', 'pass'],
  ['/api/v1/namespaces/default/pods/c', 'error'],
  ['/version', 'error'],
])('the input answers the API call %s', async (urlPath, result) => {
  expect(
    await reasons(lookup({ apiCall: { urlPath, jmesPath: 'length(items)' } }), { results: [on('a', result)] }),
  ).toEqual(['Ok']);
});

test.each([
  [200, 'fail'],
  [500, 'error'],
])('a mocked call answers with status %d', async (statusCode, result) => {
  const apiCallResponses = [{ urlPath: '/version', response: { statusCode, body: 1 } }];
  expect(
    await reasons(lookup({ apiCall: { urlPath: '/version' } }), { apiCallResponses, results: [on('a', result)] }),
  ).toEqual(['Ok']);
});

test('global context comes from a mock, or from an entry among the resources', async () => {
  const rule = lookup({ globalReference: { name: 'g', jmesPath: 'length(@)' } });
  const results = [on('a', 'fail')];
  expect(
    await reasons(rule, { globalContextEntries: [{ name: 'g', data: { x: [7], z: 0 }, fieldPath: 'x' }], results }),
  ).toEqual(['Ok']);
  const spec = { kubernetesResource: { version: 'v1', resource: 'pods' } };
  const r = [pod('a', 'x'), { apiVersion: 'kyverno.io/v2', kind: 'GlobalContextEntry', metadata: { name: 'g' }, spec }];
  expect(await reasons(rule, { results }, { r })).toEqual(['Ok']);
});

test('a patched resource is compared, and one that the file lacks fails only on request', async () => {
  const results = [
    on('a', 'pass', { patchedResources: 'right' }),
    on('a', 'pass', { patchedResources: 'r' }),
    on('b', 'pass', { patchedResources: 'right' }),
    on('b', 'pass', { patchedResources: 'right', failOnMissingResources: true }),
  ];
  const right = pod('a', 'x:1', { labels: { t: 'u' }, annotations: {} });
  expect(await reasons(addLabel({ t: 'u' }), { results }, { right })).toEqual([
    'Ok',
    'Resource diff',
    'Excluded',
    'Resource error',
  ]);
});

test('checks assert on the results that they match', async () => {
  const match = { resource: { metadata: { name: 'b' } } };
  const checks = [
    { match, assert: { status: 'fail', "(contains(message, 'Pin it'))": true } },
    { match, error: { status: 'fail' } },
    { match: { resource: { spec: { '~.containers': { image: 'none' } } } }, assert: {} },
  ];
  expect(await reasons(noLatest(), { checks })).toEqual(['Ok', 'Assertion failed', 'Excluded']);
});
