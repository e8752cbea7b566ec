// Makes rules fail on Secret data in a real cluster, and looks for that data in all that the server writes.
// test/safety/canary.test.ts tries many more forms of rule against the engine alone.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { core, pendingRecords, reportsOf, startCluster } from '../background/fixtures.js';
import { temporaryFolder } from '../child.js';
import { eventually } from '../eventually.js';
import { enforce, runThyra, startThyra } from '../thyra.js';

const CANARY = 'postgres://app:canary@db';
const LEAK = new RegExp(`canary|${btoa(CANARY).slice(4, 24)}`, 'i');
const PATH = '/api/v1/namespaces/default/secrets/login';
const secret = (name) => core('Secret', 'default', name, { data: { url: btoa(CANARY) } });
const on = (kind, name, operations) => ({ any: [{ resources: { kinds: [kind], names: [name], operations } }] });
const part = (data) => `split(base64_decode(${data}.url), ':')[2]`;
const denyOn = (key) => ({ deny: { conditions: { all: [{ key, operator: 'Equals', value: 'x' }] } } });
const lookedUp = [{ name: 'found', apiCall: { urlPath: PATH } }];
const classic = (name, rules) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name },
  spec: { rules },
});
const labelled = (value) => ({ metadata: { labels: { url: value } } });

const go = on('ConfigMap', 'go');
const made = { apiVersion: 'v1', kind: 'ConfigMap', name: 'made', namespace: 'default' };
const RULES = {
  'lookup-error': { match: go, context: lookedUp, validate: denyOn(`{{ time_to_cron(${part('found.data')}) }}`) },
  'lookup-message': { match: go, context: lookedUp, validate: { message: `{{ ${part('found.data')} }}`, deny: {} } },
  'projection-error': {
    match: go,
    context: [{ name: 'found', globalReference: { name: 'watched.broken' } }],
    validate: denyOn('{{ found }}'),
  },
  // The API server calls a different webhook for each of these two.
  'written-data': {
    match: go,
    context: lookedUp,
    mutate: { patchStrategicMerge: { data: { url: '{{ base64_decode(found.data.url) }}' } } },
  },
  'written-message': { match: go, validate: { message: '{{ request.object.data }}', deny: {} } },
  'scan-skip': { match: on('Secret', 'login'), validate: { pattern: { data: { '<(url)': 'x' } } } },
  'refused-patch': {
    match: go,
    mutate: {
      targets: [{ apiVersion: 'v1', kind: 'Secret', name: 'login', namespace: 'default' }],
      patchStrategicMerge: labelled('{{ base64_decode(target.data.url) }}'),
    },
  },
  'refused-generation': {
    match: go,
    context: lookedUp,
    generate: { ...made, data: labelled('{{ base64_decode(found.data.url) }}') },
  },
  'refused-address': {
    match: go,
    context: lookedUp,
    generate: { ...made, namespace: `{{ split(${part('found.data')}, '@')[0] }}`, data: {} },
  },
  'waiting-record': {
    match: on('Secret', 'leaving', ['DELETE']),
    generate: { ...made, namespace: 'absent', data: { data: { url: '{{ request.oldObject.data.url }}' } } },
  },
};
const resourceRules = [
  { apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['CREATE'], resourceNames: ['login'] },
];
const deleting = {
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'DeletingPolicy',
  metadata: { name: 'cleanup-error' },
  spec: {
    schedule: '@every 1s',
    matchConstraints: { resourceRules },
    conditions: [{ name: 'a', expression: "{'a': true}[string(base64.decode(object.data.url))]" }],
  },
};
const entry = {
  apiVersion: 'kyverno.io/v2',
  kind: 'GlobalContextEntry',
  metadata: { name: 'watched' },
  spec: {
    kubernetesResource: { version: 'v1', resource: 'secrets', namespace: 'default' },
    projections: [{ name: 'broken', jmesPath: `time_to_cron(${part("([?metadata.name == 'login'] | [0].data)")})` }],
  },
};

const folder = temporaryFolder('secrets');
let cluster;
let thyra;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.apply([secret('login'), secret('leaving'), entry]);
  thyra = await startThyra(cluster, { flags: ['--log-level', 'debug'] });
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop(), folder.remove()]));

test('Secret data stays out of Events, reports, records, statuses, metrics and the log', async () => {
  await Promise.all(Object.entries(RULES).map(([name, rule]) => enforce(cluster, classic(name, [{ name, ...rule }]))));
  await cluster.apply(deleting);
  await cluster.create(core('ConfigMap', 'default', 'go'));
  await cluster.delete(secret('leaving'));

  const written = async () => ({
    events: await cluster.list('events.k8s.io/v1', 'Event'),
    reports: await reportsOf(cluster),
    records: await pendingRecords(cluster),
  });
  // Each rule must have left its mark, or finding nothing would prove nothing.
  await eventually(async () => {
    const { events, reports, records } = await written();
    const told = [
      ...events.map(({ regarding }) => regarding.name),
      ...reports.flatMap(({ results = [] }) => results.map(({ policy }) => policy)),
    ];
    expect(told).toEqual(
      expect.arrayContaining([
        ...Object.keys(RULES).filter((name) => !['waiting-record', 'written-data'].includes(name)),
        'cleanup-error',
      ]),
    );
    expect(JSON.stringify(records)).toContain('waiting-record');
  });
  const statuses = [
    await cluster.list('kyverno.io/v1', 'ClusterPolicy'),
    await cluster.get(entry),
    await cluster.get(deleting),
  ];
  const places = { ...(await written()), statuses, metrics: (await thyra.get('/metrics')).text, log: thyra.log() };
  expect(Object.keys(places).filter((place) => LEAK.test(JSON.stringify(places[place])))).toEqual([]);
});

test.each([[[]], [['--explain']], [['--policy-report']]])(
  'and out of what apply --cluster prints with %j',
  async (flags) => {
    const clone = { ...made, kind: 'Secret', clone: { namespace: 'default', name: 'login' } };
    const rules = Object.entries({ ...RULES, clone: { match: go, generate: clone } }).map(([name, rule]) => ({
      name,
      ...rule,
    }));
    const file = join(folder.path, 'policy.json');
    writeFileSync(file, JSON.stringify(classic('all', rules)));
    await cluster.apply(core('ConfigMap', 'default', 'go'));
    const { stdout, stderr } = await runThyra('apply', file, '--cluster', '--kubeconfig', cluster.kubeconfig, ...flags);
    expect(stdout).toContain('withheld');
    expect(stdout + stderr).not.toMatch(LEAK);
  },
);
