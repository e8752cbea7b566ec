import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startChild, temporaryFolder } from './child.js';

const inRunner = (name) => join(import.meta.dirname, '../chainsaw', name);
const object = (kind, name, rest = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, ...rest });
const settings = (data) => ({ resource: object('ConfigMap', 'settings', { data }) });
const refused = { expect: [{ check: { '($error != null)': true } }] };
const shared = { resource: object('Namespace', 'shared') };
const podSpec = { containers: [{ name: 'web', image: 'web' }] };

const requireTeam = {
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name: 'require-team' },
  spec: {
    rules: [
      {
        name: 'team',
        match: { any: [{ resources: { kinds: ['ConfigMap'] } }] },
        validate: { failureAction: 'Enforce', pattern: { data: { team: '?*' } } },
      },
    ],
  },
};
const labels = { app: 'web' };
const deployment = object('Deployment', 'web', {
  apiVersion: 'apps/v1',
  spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec } },
});
const littering = [
  { create: shared },
  {
    script: {
      content: 'kubectl -n kyverno get configmap kyverno -o yaml | grep excludeGroups && kubectl get node kind-worker',
    },
  },
  { script: { content: 'kubectl create -n default configmap litter && kubectl delete node kind-worker' } },
  { script: { content: `kubectl -n kyverno patch configmap kyverno -p '{"data":{"excludeGroups":null}}'` } },
];

/** For each scenario: its operations, and what its failure must say, if it must fail. */
const SCENARIOS = {
  operations: [
    [
      { create: settings({ home: '($namespace)' }) },
      { apply: settings({ a: '1' }) },
      { patch: settings({ b: '2' }) },
      { assert: settings({ home: '($namespace)', a: '1', b: '2' }) },
      { update: settings({ c: '3' }) },
      { error: settings({ a: '1' }) },
      { apply: { resource: object('ConfigMap', 'Not A Name'), ...refused } },
      { command: { entrypoint: 'kubectl', args: ['get', 'configmap', 'settings', '-n', '$NAMESPACE'] } },
      {
        script: {
          content: 'echo no >&2; exit 3',
          check: { '($error)': 'exit status 3', '(trim_space($stderr))': 'no' },
        },
      },
      { sleep: { duration: '10ms' } },
      { delete: { ref: { apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' } } },
      { error: { resource: object('ConfigMap', 'settings') } },
    ],
  ],
  'makes-pods': [
    [
      { apply: { resource: deployment } },
      { script: { content: 'until kubectl get pods -n $NAMESPACE | grep web; do sleep 1; done' } },
      { assert: { resource: { apiVersion: 'v1', kind: 'Pod', metadata: { labels } } } },
    ],
  ],
  'waits-for-a-pod-and-evicts-it': [
    [
      { create: { resource: object('Pod', 'web', { spec: podSpec }) } },
      {
        assert: {
          resource: object('Pod', 'web', { spec: { terminationGracePeriodSeconds: 7 }, status: { phase: 'Running' } }),
        },
      },
      { script: { content: 'kubectl evict -n $NAMESPACE --dry-run web && kubectl get -n $NAMESPACE pod web' } },
      { script: { content: 'kubectl evict -n $NAMESPACE web && ! kubectl evict -n $NAMESPACE web' } },
      { error: { resource: object('Pod', 'web') } },
    ],
  ],
  'litters-first': [littering],
  'starts-clean-after-litter': [littering],
  enforcement: [
    [{ apply: { resource: requireTeam } }, { apply: { ...settings({}), ...refused } }],
    /the API server said: accepted/,
  ],
  'wrong-value': [
    [{ apply: settings({ a: '1' }) }, { assert: settings({ a: '2' }) }],
    /data.a: expected "2", found "1"/,
  ],
  'unwanted-object': [[{ apply: settings({ a: '1' }) }, { error: settings({ a: '1' }) }], /nothing should/],
  'failing-script': [[{ script: { content: 'exit 1' } }], /exit status 1/],
  'unknown-operation': [[{ teleport: {} }], /unknown operation "teleport"/],
  'unknown-field': [[{ apply: { ...settings({}), dryRun: true } }], /unknown field of apply "dryRun"/],
};

const folder = temporaryFolder('scenarios');
let run, results;

beforeAll(async () => {
  for (const [name, [operations]] of Object.entries(SCENARIOS)) {
    const spec = { forceTerminationGracePeriod: '7s', steps: [{ name: 'only', try: operations }] };
    const scenario = { kind: 'Test', metadata: { name }, spec };
    mkdirSync(join(folder.path, 'own', name), { recursive: true });
    writeFileSync(join(folder.path, 'own', name, 'chainsaw-test.yaml'), JSON.stringify(scenario));
  }
  const flags = ['--no-server', '--timeout=3s', `--results=${folder.path}`];
  run = await startChild(process.execPath, [inRunner('run.js'), join(folder.path, 'own'), ...flags]).exited;
  results = JSON.parse(readFileSync(join(folder.path, 'results.json'), 'utf8'));
});
afterAll(() => folder.remove());

test.each(Object.keys(SCENARIOS))('with no server, the scenario %s has the right result', (name) => {
  const [, failure] = SCENARIOS[name];
  const expected = failure ? { status: 'FAIL', failure: expect.stringMatching(failure) } : { status: 'pass' };
  expect(results[`own/${name}`]).toEqual(expected);
});

test('the totals and the exit status show the failures', () => {
  expect(run.stdout).toContain('| own | 5 | 6 | 0 | 0 | 0 | 45.4% |');
  expect(run.stdout).toMatch(/A partial run .*\n11 scenarios: 5 passed, 6 failed, 0 set aside, 0 skipped\n/);
  expect(run.code).toBe(1);
});

test("a run refuses the folder of another run's results", async () => {
  const args = [inRunner('run.js'), join(folder.path, 'own'), `--results=${folder.path}`];
  const { code, stderr } = await startChild(process.execPath, args).exited;
  expect([code, stderr]).toEqual([2, expect.stringContaining('holds the results of another run')]);
});

test('a confined process reaches the API server and nothing else', async () => {
  const servers = [0, 1].map(() => createServer((_request, response) => response.end()).listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const urls = servers.map((server) => `http://127.0.0.1:${server.address().port}`);
  const program = `for (const url of process.argv.slice(1))
    console.log(await fetch(url).then((response) => response.status, (error) => error.cause.code))`;
  const args = ['--import', inRunner('only-api-server.js'), '--input-type=module', '-e', program, ...urls];
  const { stdout } = await startChild(process.execPath, args, { env: { CHAINSAW_API_SERVER: urls[0] } }).exited;
  for (const server of servers) server.close();
  expect(stdout).toBe('200\nENETUNREACH\n');
});
