// `npm run test:vm [-- --reuse-images]` runs the chart under a real kubelet, containerd and kube-proxy, which run inside
// a virtual machine. It needs root on Debian, and takes some minutes, so CI does not run it.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startChild } from '../cluster/child.js';
import { BASIC_CONTROLLERS, startControlPlane } from '../cluster/control-plane.js';
import { eventually } from '../cluster/eventually.js';
import { prepareChart } from '../cluster/install/helm.js';
import { imageSettings } from '../cluster/install/image.js';
import { ensurePrograms, program, VM_PROGRAMS } from '../cluster/programs.js';
import { buildImages } from './images.js';
import { HOST_ADDRESS, NODE_ADDRESS, prepareNode, startNode } from './node.js';

const PATIENCE_MS = 900_000;
const CONTROLLERS = ['deployment', 'replicaset', 'endpointslice', 'root-ca-certificate-publisher'];
const POLICY = `
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: require-team}
spec:
  rules:
    - name: has-team
      match: {any: [{resources: {kinds: [ConfigMap], namespaces: [default], names: [trial]}}]}
      validate: {failureAction: Enforce, message: name a team, pattern: {metadata: {labels: {team: '?*'}}}}
`;

const { values: flags } = parseArgs({ options: { 'reuse-images': { type: 'boolean' } } });
const say = (text) => console.log(`${Math.round(process.uptime())}s ${text}`);
const cache = resolve('.cache/vm');
const root = join(cache, 'node');
mkdirSync(cache, { recursive: true });
ensurePrograms(['etcd', 'kube-apiserver', 'kube-controller-manager', 'helm', ...Object.keys(VM_PROGRAMS)]);
prepareNode(root);
if (!flags['reuse-images']) buildImages(cache, join(root, 'images'));
say('the image is built');

const controllers = [...BASIC_CONTROLLERS, ...CONTROLLERS.map((name) => `${name}-controller`)];
const [chart, cluster] = await Promise.all([prepareChart(), startControlPlane({ controllers })]);
const helm = (...args) => chart.helm(...args, '--namespace=thyra', '--kubeconfig', cluster.kubeconfig);
const schedulerFlags = [`--kubeconfig=${cluster.kubeconfig}`, '--secure-port=0', '--leader-elect=false'];
const scheduler = startChild(program('kube-scheduler'), schedulerFlags);
const { machine, port } = await startNode(root, cluster);

const pods = () => cluster.list('v1', 'Pod', { namespace: 'thyra', labelSelector: 'app.kubernetes.io/name=thyra' });
const isReady = ({ status }) => status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
const write = (labels) =>
  cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'trial', labels } }, { dryRun: 'All' });

async function until(what, check) {
  const keepConsole = () => writeFileSync(join(cache, 'console.log'), machine.log());
  await eventually(() => (keepConsole(), check()), { timeout: PATIENCE_MS, giveUp: () => !machine.isRunning() });
  say(what);
}

async function install() {
  await cluster.create({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: 'kubernetes', labels: { 'kubernetes.io/service-name': 'kubernetes' } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [HOST_ADDRESS] }],
    ports: [{ name: 'https', port: Number(new URL(cluster.url).port) }],
  });
  await until('the node is Ready', async () => (await cluster.list('v1', 'Node')).some(isReady));
  await cluster.patch({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } }, { spec: { taints: null } });
  await helm('install', 'thyra', chart.path, '--create-namespace', '--set', 'image=localhost/thyra:1');
  // The API server is outside the node, so it enters the Service by an external address. kube-proxy picks the Pod.
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'thyra-svc', namespace: 'thyra' } };
  await cluster.patch(service, { spec: { externalIPs: [NODE_ADDRESS] } });
  cluster.routeService(service.metadata, port);
  await until('both Pods are Ready', async () => (await pods()).filter(isReady).length === 2);
}

async function enforce() {
  await until('the policy is stored', () => cluster.apply(POLICY));
  await until('a violation is denied through the Service', () => assert.rejects(write({}), /name a team/));
}

async function upgradeUnderLoad() {
  const old = new Set((await pods()).map(({ metadata }) => metadata.uid));
  const failures = [];
  let count = 0;
  const done = new AbortController();
  const load = (async () => {
    for (; !done.signal.aborted; count += 2) {
      await write({ team: 'a' }).catch((error) => failures.push(error.message));
      await assert.rejects(write({}), /name a team/).catch((error) => failures.push(error.message));
      await sleep(200);
    }
  })();
  try {
    await helm('upgrade', 'thyra', chart.path, '--reuse-values', '--set', 'podLabels.revision=second');
    await until('the upgrade has replaced both Pods', async () => {
      const now = await pods();
      return now.length === 2 && now.every((pod) => isReady(pod) && !old.has(pod.metadata.uid));
    });
  } finally {
    done.abort();
    await load;
    say(`${failures.length} of ${count} requests went wrong during the upgrade`);
  }
  assert.deepEqual(failures, []);
}

async function checkHeap() {
  const [{ spec }] = await pods();
  const report = "fs.writeFileSync('/dev/termination-log', String(v8.getHeapStatistics().heap_size_limit >> 20))";
  const { name, image, resources } = spec.containers[0];
  const command = [...imageSettings().entrypoint.slice(0, -1), '-e', report];
  const pod = await cluster.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'heap' },
    spec: { restartPolicy: 'Never', containers: [{ name, image, resources, command }] },
  });
  const reported = async () => (await cluster.get(pod)).status.containerStatuses[0].state.terminated.message;
  await until('a Pod has reported its heap', reported);
  const [heap, limit] = [Number(await reported()), parseInt(resources.limits.memory)];
  say(`the heap may use ${heap} MiB of a limit of ${limit} MiB`);
  assert(heap >= 0.75 * limit && heap <= limit);
}

try {
  for (const step of [install, enforce, upgradeUnderLoad, checkHeap]) await step();
} catch (error) {
  console.error(`The console of the machine is in ${join(cache, 'console.log')}. The last Events:`);
  for (const { reason, message } of (await cluster.list('v1', 'Event')).slice(-30)) console.error(reason, message);
  throw error;
} finally {
  await Promise.all([machine.kill(), scheduler.kill()]);
  await cluster.stop();
  chart.remove();
}
