// Runs the commands of docs/switch.md, there and back, while writes go on.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startChild } from '../child.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { outputOf, prepareChart } from '../install/helm.js';
import { programPath } from '../programs.js';
import { THYRA } from '../thyra.js';
import { cloneFor, fixture, kyvernoChart, updateRequestFor } from './kyverno.js';
import { startNode } from './node.js';

const manual = readFileSync(new URL('../../../docs/switch.md', import.meta.url), 'utf8');
const faults = [];
const teams = [];
let chart, cluster, node, shell, stream, before;
let rotations = 0;

/** The commands of one numbered step. */
function commandsOf(section, number) {
  const part = manual.split(/^## /m).find((text) => text.startsWith(section));
  const step = part.split(/^### /m).find((text) => text.startsWith(`${number}. `));
  return /```sh\n([^]*?)```/.exec(step)[1];
}

async function prepareShell() {
  const folder = join(cluster.folder, 'user');
  mkdirSync(join(folder, 'bin'), { recursive: true });
  symlinkSync(dirname(chart.path), join(folder, 'charts'));
  writeFileSync(join(folder, 'bin/thyra'), `#!/bin/sh\nexec '${process.execPath}' '${THYRA}' "$@"\n`, { mode: 0o755 });
  const env = {
    PATH: join(folder, 'bin') + delimiter + programPath,
    HOME: folder,
    KUBECONFIG: cluster.kubeconfig,
    IMAGE: 'thyra',
    KYVERNO: await kyvernoChart(folder),
  };
  return (commands) => outputOf(startChild('sh', ['-ec', commands], { cwd: folder, env }).exited);
}

const configMap = (prefix, labels, data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { generateName: prefix, labels, finalizers: ['example.com/own'] },
  data,
});

async function writeOneOfEach() {
  const dryRun = { dryRun: 'All' };
  const [good] = await Promise.all([
    cluster.create(configMap('good-', { team: 'a', mirror: 'yes' }, { image: 'web' })),
    cluster.create(configMap('legacy-', {}, { debug: 'on' }), dryRun),
    expect(cluster.create(configMap('bad-', {}), dryRun)).rejects.toThrow('name a team'),
    expect(cluster.create(configMap('bad-', { team: 'a' }, { debug: 'on' }), dryRun)).rejects.toThrow('no debugging'),
  ]);
  expect([good.data.image, good.metadata.finalizers]).toEqual([
    'mirror/web',
    ['example.com/own', 'example.com/mirror'],
  ]);
}

async function addTeam() {
  const name = `team-${teams.length}`;
  teams.push(name);
  return cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
}

function startStream() {
  const state = { rounds: 0, step: 'before', isOn: true };
  const running = (async () => {
    for (; state.isOn; await sleep(100)) {
      const writes = [writeOneOfEach(), state.rounds++ % 15 === 0 && addTeam()];
      await Promise.all(writes).catch((error) => faults.push(`${state.step}: ${error.message}`));
    }
  })();
  return Object.assign(state, { stop: () => ((state.isOn = false), running) });
}

const clones = () => cluster.list('v1', 'Secret', { labelSelector: 'generate.kyverno.io/policy-name=sync-regcred' });

/** Changes the source, and waits until every team so far has a clone of it. */
async function rotateSecret() {
  const token = btoa(String(++rotations));
  const wanted = [...teams];
  await cluster.patch({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'regcred' } }, { data: { token } });
  await eventually(async () => {
    const current = (await clones())
      .filter(({ data }) => data.token === token)
      .map(({ metadata }) => metadata.namespace);
    expect(wanted.filter((name) => !current.includes(name))).toEqual([]);
  });
}

async function runStep(section, number) {
  stream.step = `${section} ${number}`;
  await shell(commandsOf(section, number));
  await rotateSecret();
  expect([...faults, ...node.errors]).toEqual([]);
}

/** Kyverno still queues work, and Thyra carries it out: a clone, a deletion and a mutation of an existing resource. */
async function expectQueuedWorkDone() {
  const team = await addTeam();
  const gone = { metadata: { name: 'exceptions', uid: 'of-a-deleted-namespace' } };
  const orphan = await cluster.create(cloneFor(gone, {}));
  const deletion = updateRequestFor(gone);
  deletion.spec.ruleContext[0].deleteDownstream = true;
  const resource = { apiVersion: 'v1', kind: 'ServiceAccount', namespace: 'exceptions', name: 'rotated' };
  await cluster.create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { namespace: 'exceptions', name: 'rotated' },
  });
  const mutation = { ...deletion, spec: { requestType: 'mutate', policy: 'note-rotation', rule: 'note', resource } };
  for (const request of [deletion, mutation]) await cluster.create(request);

  await eventually(async () => {
    expect((await clones()).map(({ metadata }) => metadata.namespace)).toContain(team.metadata.name);
    expect(await cluster.get(orphan)).toBeUndefined();
    expect(await cluster.list('kyverno.io/v2', 'UpdateRequest')).toEqual([]);
    const notes = await cluster.request('GET', '/api/v1/namespaces/exceptions/configmaps/notes');
    expect(notes.metadata.finalizers).toEqual(['example.com/own', 'example.com/rotated']);
  });
}

/** The UID of everything that must outlive the switch. */
async function storedObjects() {
  const kinds =
    'kyverno.io/v1 ClusterPolicy,kyverno.io/v2 PolicyException,policies.kyverno.io/v1 ValidatingPolicy,policies.kyverno.io/v1 PolicyException';
  const lists = await Promise.all(kinds.split(',').map((kind) => cluster.list(...kind.split(' '))));
  const firstClone = (await clones()).filter(({ metadata }) => metadata.namespace === 'team-0');
  return [...lists.flat(), ...firstClone].map(({ metadata }) => `${metadata.name} ${metadata.uid}`);
}

const namesOf = async (kind) =>
  (await cluster.list('admissionregistration.k8s.io/v1', kind)).map(({ metadata }) => metadata.name);
const webhookNames = async () => [
  ...(await namesOf('MutatingWebhookConfiguration')),
  ...(await namesOf('ValidatingWebhookConfiguration')),
];
const isAdopted = ({ metadata }) => metadata.annotations?.['thyra/origin'] !== undefined;
const reports = () => cluster.list('wgpolicyk8s.io/v1alpha2', 'PolicyReport');

beforeAll(async () => {
  [chart, cluster] = await Promise.all([prepareChart(), startControlPlane({ controllers: true })]);
  [shell, node] = await Promise.all([prepareShell(), startNode(cluster)]);
  await shell(`helm install kyverno $KYVERNO -n kyverno --create-namespace -f '${fixture('values.yaml')}'`);
  await eventually(() => cluster.apply(readFileSync(fixture('stored.yaml'), 'utf8')));
  await eventually(writeOneOfEach);
  await addTeam();
  await rotateSecret();
  before = await storedObjects();
  expect(before).toHaveLength(8);
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(() =>
    console.error(
      node.servers
        .at(-1)
        ?.log()
        .replace(/.*"denied".*\n/g, '')
        .slice(-4000),
    ),
  ),
);

afterAll(async () => {
  await stream?.stop();
  await node?.stop();
  await cluster?.stop();
  chart?.remove();
});

test('the switch admits no violation, fails no good write, mutates once and keeps clones current', async () => {
  await shell(commandsOf('The switch', 1));
  expect(await shell(commandsOf('The switch', 2))).toContain('The switch is safe');
  stream = startStream();

  await runStep('The switch', 3);
  expect((await clones()).filter(isAdopted)).toEqual([]);
  expect(await reports()).toEqual([]);

  await runStep('The switch', 4);
  await expectQueuedWorkDone();
  await eventually(async () => expect(await reports()).not.toEqual([]));

  await runStep('The switch', 5);
  await runStep('The switch', 6);
  expect((await webhookNames()).filter((name) => !name.startsWith('thyra-'))).toEqual([]);
  await eventually(async () => (await clones()).every(isAdopted));
  expect(await storedObjects()).toEqual(before);
});

test('the way back does the same, and leaves nothing of Thyra enforcing', async () => {
  for (const number of [1, 2, 3]) await runStep('The way back', number);
  expect(node.servers.at(-1).log()).toMatch(/Thyra does the background work[^]*Kyverno does the background work/);
  await runStep('The way back', 4);
  await stream.stop();
  await rotateSecret();
  expect(faults).toEqual([]);
  expect(await storedObjects()).toEqual(before);
  expect((await webhookNames()).filter((name) => !name.startsWith('kyverno-'))).toEqual([]);
  expect(await namesOf('ValidatingAdmissionPolicy')).toEqual([]);
  console.log(`${stream.rounds} rounds of four writes, and ${teams.length} namespaces`);
});
