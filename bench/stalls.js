// How long one costly review holds up an unrelated one: node bench/stalls.js [CASE...]
// It counts the CPU time of the server's main thread, and not the time that it waits for a core. It needs Linux.
// The cases in bench/inputs/stalls.js that need a cluster start a control plane.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { enforce, installCrds, startThyra } from '../test/cluster/thyra.js';
import { CROWDS, EVIDENCE } from './inputs/evidence.js';
import { pod, REVIEWS, WRITES } from './inputs/stalls.js';
import { post, reviewText, startStandalone } from './servers.js';

const isPolicy = ({ kind }) => kind.endsWith('Policy');
const brief = (message) => `refused: ${message.replaceAll(/\s+/g, ' ').slice(-70)}`;

/** Sends ordinary reviews one after another until `act` ends. It is given the agent, and gives its outcome as text. */
async function longestWait(url, pid, act, unrelated = pod(1, { namespace: 'other' })) {
  const agent = new Agent({ keepAlive: true });
  const cpuTime = () => parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, 'utf8'), 10) / 1e6;
  const ordinary = reviewText(unrelated);
  const sendOrdinary = () => post(url, ordinary, agent);
  try {
    // An API server keeps its connections open, so the handshakes are made first.
    await Promise.all([sendOrdinary(), sendOrdinary()]);
    const outcome = act(agent);
    let longest = 0;
    let before = cpuTime();
    do {
      await sendOrdinary();
      const now = cpuTime();
      [longest, before] = [Math.max(longest, now - before), now];
    } while (!(await Promise.race([outcome, sleep(1)])));
    return `longest wait ${Math.round(longest)} ms of CPU; ${await outcome}`;
  } finally {
    agent.destroy();
  }
}

async function measureReview([path, policies, costly, { count = 1, ordinary } = {}]) {
  const server = await startStandalone(policies);
  const body = reviewText(costly);
  const act = async (agent) => {
    const send = () => post(new URL(`/${path}?timeout=30s`, server.url).href, body, agent);
    for (let left = count; left > 1; left--) await send();
    const { status, text } = await send();
    const response = status === 200 ? JSON.parse(text).response : { status: { message: `${status} ${text}` } };
    return response.allowed ? 'admitted' : brief(response.status.message);
  };
  const wait = await longestWait(server.url, server.pid, act, ordinary).finally(server.stop);
  return `${Math.round(body.length / 1024)} KiB; ${wait}`;
}

/** A review that waits for a registry cannot be measured in CPU time, so this sets its time beside its time alone. */
async function measureCrowd([policies, costly, unrelated]) {
  const server = await startStandalone(policies);
  const agent = new Agent({ keepAlive: true });
  const send = async (object) => {
    const started = performance.now();
    const { text } = await post(new URL('/mutate?timeout=30s', server.url).href, reviewText(object), agent);
    return { ...JSON.parse(text).response, time: performance.now() - started };
  };
  try {
    await Promise.all([send(unrelated), send(unrelated)]);
    const alone = await send(unrelated);
    const outcome = send(costly);
    const beside = [];
    do beside.push(await send(unrelated));
    while (!(await Promise.race([outcome, sleep(1)])));
    const longest = Math.max(...beside.map(({ time }) => time));
    const refused = beside.filter(({ allowed }) => !allowed).length;
    return `${Math.round(alone.time)} ms alone, at most ${Math.round(longest)} ms beside it; ${refused} of ${beside.length} refused`;
  } finally {
    agent.destroy();
    await server.stop();
  }
}

let cluster;

async function measureWrite({ stored = [], write, flags }) {
  if (!cluster) {
    ensurePrograms(['etcd', 'kube-apiserver']);
    await installCrds((cluster = await startControlPlane()));
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'costly' } });
  }
  const put = async (object) =>
    (await cluster.get(object))
      ? cluster.request('PUT', `${await cluster.collectionPath(object)}/${object.metadata.name}`, object)
      : cluster.create(object);
  const policies = [...stored, write].filter(isPolicy);
  const thyra = await startThyra(cluster, { flags });
  try {
    for (const object of stored) await (isPolicy(object) ? enforce(cluster, object) : put(object));
    const written = () => (isPolicy(write) ? cluster.apply(write).then(() => enforce(cluster, write)) : put(write));
    // The leader's work on a trigger follows the write.
    const act = () =>
      written().then(
        () => sleep(2000, 'stored'),
        (error) => brief(error.message),
      );
    return `${Math.round(JSON.stringify(write).length / 1024)} KiB; ${await longestWait(`${thyra.url}/validate`, thyra.pid(), act)}`;
  } finally {
    for (const policy of policies) await cluster.delete(policy);
    await thyra.stop();
    const configurations = '/apis/admissionregistration.k8s.io/v1/TYPEwebhookconfigurations';
    for (const type of ['validating', 'mutating']) await cluster.send('DELETE', configurations.replace('TYPE', type));
  }
}

async function measure(name) {
  if (CROWDS[name]) return measureCrowd(await CROWDS[name]());
  const review = REVIEWS[name] ?? (await EVIDENCE[name]?.());
  return review ? measureReview(review) : measureWrite(WRITES[name]);
}

const names = Object.keys({ ...REVIEWS, ...EVIDENCE, ...CROWDS, ...WRITES });
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : names) {
    if (!names.includes(name)) throw new Error(`the cases are ${names.join(', ')}`);
    console.log(`${name}: ${await measure(name)}`);
  }
} finally {
  await cluster?.stop();
}
