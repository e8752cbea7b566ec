// Runs the built `thyra serve` against a control plane.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { freePort, startChild, toFlags } from './child.js';
import { policyDefinitions } from './crds.js';
import { eventually } from './eventually.js';
import { exchange } from './http.js';
import { forward } from './service-proxy.js';

export const THYRA = fileURLToPath(new URL('../../bin/thyra.js', import.meta.url));

/** Runs a command to its end, and gives `{code, stdout, stderr}`. */
export const runThyra = (...args) => startChild(process.execPath, [THYRA, ...args]).exited;

export const installCrds = async (cluster) => cluster.apply(await policyDefinitions());

/** Applies a policy, and gives its status once that says that this very version is enforced. */
export async function enforce(cluster, policy) {
  await eventually(() => cluster.apply(policy));
  return eventually(async () => {
    const { status, metadata } = await cluster.get(policy);
    const [first] = (status?.conditionStatus ?? status)?.conditions ?? [];
    if (first?.status === 'True' && first.observedGeneration === metadata.generation) return status;
    throw new Error(`generation ${metadata.generation} of ${metadata.name} is not ready: ${JSON.stringify(first)}`);
  });
}

export const leads = (replica) =>
  replica.log().lastIndexOf('became the leader') > replica.log().lastIndexOf('stopped leading');

export const findLeader = ({ replicas }) => eventually(() => replicas.find(leads) ?? false);

/** Sends the leader SIGKILL as soon as there is one, and gives that replica. */
export async function killLeader(thyra) {
  const leader = await findLeader(thyra);
  await leader.kill('SIGKILL');
  return leader;
}

/** Stands where a Service would: hands each connection to the next replica that is ready. */
async function startService(replicas) {
  const clients = new Set();
  let turn = 0;
  let pinned;
  const server = createServer((client) => {
    clients.add(client.on('close', () => clients.delete(client)));
    const ready = replicas.filter((replica) => replica.wasReady && replica.isRunning());
    const candidates = ready.length > 0 ? ready : replicas;
    forward(client, (pinned ?? candidates[turn++ % candidates.length]).port);
  });
  await once(server.listen(await freePort(), '127.0.0.1').unref(), 'listening');
  return {
    port: server.address().port,
    close: () => server.close(),
    /** Ends every connection, and hands all new ones to one replica, dead or alive. With none, to the ready again. */
    pin(replica) {
      pinned = replica;
      for (const client of clients) client.destroy();
    },
  };
}

/** One process on a fixed port, which can be killed and started again. */
function createReplica(port, argumentsFor, env) {
  let child;
  const replica = {
    port,
    url: `https://127.0.0.1:${port}`,
    wasReady: false,
    pid: () => child.pid,
    isRunning: () => child?.isRunning() ?? false,
    log: (mark) => child.log(mark),
    logMark: () => child.logMark(),
    /** Gives `{status, text}`. The certificate is not checked, as a kubelet's probe does not. */
    get: (path) => exchange(replica.url + path, { rejectUnauthorized: false, agent: false }),
    kill: (signal) => child?.kill(signal),
    async start({ wait = true } = {}) {
      replica.wasReady = false;
      child = startChild(process.execPath, argumentsFor(port), { env: { ...process.env, ...env } });
      if (wait) await replica.untilReady();
    },
    async untilReady() {
      await child.until(async () => (await replica.get('/readyz')).status === 200, 90_000);
      replica.wasReady = true;
    },
  };
  return replica;
}

/**
 * Creates the namespace, starts the replicas and waits for /readyz. The CRDs must be there: see `installCrds`.
 * With `byService` it gets no --webhook-url, and is called through the Service NAME-svc as it would be in a Pod.
 * The result has `replicas`, `webhookUrl` and `stop`, and the first replica's `url`, `get`, `log`, `kill` and `start`.
 * Several replicas stand behind a `service`.
 */
export async function startThyra(cluster, options = {}) {
  const { name = 'kyverno', namespace = 'kyverno', kubeconfig = cluster.kubeconfig } = options;
  const { flags = [], replicas: count = 1, env = {}, wait = true, entry = THYRA, byService = false } = options;
  const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } };
  if (!(await cluster.get(home))) await cluster.create(home);

  const argumentsFor = (port) => {
    const address = byService ? {} : { 'webhook-url': webhookUrl };
    const ours = { kubeconfig, ...address, listen: `127.0.0.1:${port}`, name, namespace };
    return [entry, 'serve', ...toFlags(ours), ...flags];
  };
  const replicas = [];
  while (replicas.length < count) replicas.push(createReplica(await freePort(), argumentsFor, env));
  const service = count > 1 ? await startService(replicas) : undefined;
  const frontPort = service?.port ?? replicas[0].port;
  const webhookUrl = `https://127.0.0.1:${frontPort}`;
  if (byService) cluster.routeService({ name: `${name}-svc`, namespace }, frontPort);

  async function stop(signal) {
    await Promise.all(replicas.map((replica) => replica.kill(signal)));
    service?.close();
  }

  try {
    await Promise.all(replicas.map((replica) => replica.start({ wait })));
  } catch (error) {
    await stop();
    throw error;
  }
  return { ...replicas[0], replicas, service, webhookUrl, stop };
}
