// Stands for the kubelet and the Deployment controller in the namespace `kyverno`. It runs Thyra's Deployment as a
// process under its service account, rolls it when it changes, and lets the stand-in for Kyverno follow its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../eventually.js';
import { startThyra } from '../thyra.js';
import { startKyverno } from './kyverno.js';

const STEP_MS = 150;

/** Gives `servers`, which holds every Thyra that was started, `errors` and `stop`. */
export async function startNode(cluster) {
  const kyverno = await startKyverno(cluster);
  const [servers, errors] = [[], []];
  const stopped = new AbortController();
  let current;

  const patchStatus = async (object, status) =>
    cluster.send('PATCH', `${await cluster.pathOf(object)}/status`, { status });
  async function markAvailable(deployment) {
    const { metadata, spec, status } = deployment;
    if (status.observedGeneration === metadata.generation) return;
    const counts = ['replicas', 'updatedReplicas', 'readyReplicas', 'availableReplicas'].map((key) => [
      key,
      spec.replicas,
    ]);
    await patchStatus(deployment, { observedGeneration: metadata.generation, ...Object.fromEntries(counts) });
  }

  async function runKyverno(deployments) {
    await kyverno.step(deployments);
    await Promise.all(deployments.filter(({ metadata }) => metadata.name !== 'thyra').map(markAvailable));
    // The hooks of Kyverno's real chart are Jobs.
    for (const job of await cluster.list('batch/v1', 'Job', { namespace: 'kyverno' })) {
      const now = new Date().toISOString().replace(/\.\d+/, '');
      const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
      if (!job.status.succeeded)
        await patchStatus(job, { succeeded: 1, startTime: now, completionTime: now, conditions });
    }
  }

  async function runThyra(deployments) {
    const deployment = deployments.find(({ metadata }) => metadata.name === 'thyra');
    if (deployment?.metadata.generation === current?.generation) return;
    const old = current?.server;
    current = deployment && { generation: deployment.metadata.generation, server: await startPod(deployment) };
    await old?.stop('SIGTERM');
    if (deployment) await markAvailable(deployment);
  }

  async function startPod({ spec: { template } }) {
    const kubeconfig = await eventually(() =>
      cluster.serviceAccountKubeconfig('kyverno', template.spec.serviceAccountName),
    );
    const flags = template.spec.containers[0].args.slice(1).filter((flag) => !flag.startsWith('--listen='));
    flags.push('--probe-listen=127.0.0.1:0', '--shutdown-delay=1s');
    const options = { name: 'thyra', namespace: 'kyverno', kubeconfig, flags, byService: true, wait: false };
    // The Service leads to a new Pod only once that is ready.
    const server = await startThyra({ ...cluster, routeService() {} }, options);
    servers.push(server);
    await server.untilReady();
    cluster.routeService({ name: 'thyra-svc', namespace: 'kyverno' }, server.port);
    return server;
  }

  const loops = [runKyverno, runThyra].map(async (run) => {
    for (; !stopped.signal.aborted; await sleep(STEP_MS)) {
      const deployments = await cluster.list('apps/v1', 'Deployment', { namespace: 'kyverno' });
      await run(deployments).catch((error) => errors.push(error.message));
    }
  });
  async function stop() {
    stopped.abort();
    await Promise.all(servers.map((server) => server.stop()));
    await Promise.all(loops);
    kyverno.stop();
  }
  return { servers, errors, stop };
}
