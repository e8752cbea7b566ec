// One job's control plane and Thyra: set up for each scenario, put back after it, and replaced when spoiled.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { temporaryFolder } from '../cluster/child.js';
import { BASIC_CONTROLLERS, startControlPlane } from '../cluster/control-plane.js';
import { eventually } from '../cluster/eventually.js';
import { startThyra } from '../cluster/thyra.js';
import { accountName, FIXTURES, HOME } from './fixtures.js';
import { readShared } from './operation.js';
import { profileOf } from './profiles.js';
import { findUp, matchingFiles } from './scenarios.js';
import { takeSnapshot } from './snapshot.js';

const CONTROLLERS = [
  ...BASIC_CONTROLLERS,
  'certificatesigningrequest-signing-controller',
  'persistentvolume-protection-controller',
  'persistentvolumeclaim-protection-controller',
  'root-ca-certificate-publisher-controller',
  'serviceaccount-token-controller',
];
const MAX_SHUTDOWN_MS = 20_000;
const WORKLOAD_KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob'];

const objectsIn = (folder) => matchingFiles(folder, '*.yaml').flatMap(readShared);

/** Making Pods for workloads costs more than all else, so it is done only for a scenario that could notice them. */
function noticesPods({ written, asserted, scripts }) {
  const looks =
    asserted.some(({ apiVersion = '' }) => !/kyverno\.io|apiextensions/.test(apiVersion)) ||
    scripts.some((script) => /kubectl (?!delete)/.test(script));
  return looks && written.some(({ kind }) => WORKLOAD_KINDS.includes(kind));
}

/** What a scenario needs: third-party CRDs in its cluster, a profile for its server, and workload controllers. */
export const setUpOf = (scenario) => ({
  thirdParty: findUp(scenario.folder, '.chainsaw/crds'),
  profile: profileOf(scenario.area),
  makesPods: noticesPods(scenario),
});

/** Scenarios make users by having certificate requests signed. */
function createClientAuthority(folder) {
  const [certificate, key] = ['clients.crt', 'clients.key'].map((name) => join(folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=clients'.split(' ');
  execFileSync('openssl', [...request, '-out', certificate, '-keyout', key], { stdio: 'pipe' });
  return { certificate, key };
}

/** `definitions` are the CRDs of the policy kinds; `entry` is the Thyra to run, if `server` is set. */
export function createStage({ definitions, entry, server }) {
  const folder = temporaryFolder('stage');
  const authority = createClientAuthority(folder.path);
  let cluster, thyra, workloads, restore, current;

  async function stopCluster() {
    await Promise.all([thyra?.stop(), cluster?.stop()]);
    cluster = thyra = workloads = restore = undefined;
  }

  async function startCluster(thirdParty) {
    cluster = await startControlPlane({
      controllers: CONTROLLERS,
      apiServerFlags: [`--client-ca-file=${authority.certificate}`],
      controllerFlags: [
        `--cluster-signing-cert-file=${authority.certificate}`,
        `--cluster-signing-key-file=${authority.key}`,
      ],
      prepare: (api) => api.apply([...definitions, ...(thirdParty ? objectsIn(thirdParty) : []), ...FIXTURES]),
    });
    await eventually(
      async () =>
        (await cluster.request('GET', '/apis/rbac.authorization.k8s.io/v1/clusterroles/view')).rules.length > 0,
    );
    for (const { metadata } of await cluster.list('v1', 'Namespace')) {
      for (const path of ['serviceaccounts/default', 'configmaps/kube-root-ca.crt']) {
        await eventually(() => cluster.request('GET', `/api/v1/namespaces/${metadata.name}/${path}`));
      }
    }
  }

  const confinement = () => ({
    NODE_OPTIONS: `--import=${new URL('only-api-server.js', import.meta.url)}`,
    CHAINSAW_API_SERVER: cluster.url,
  });

  async function startServer({ flags, account }) {
    // An orderly stop gives up the Leases, which the next process would otherwise wait for.
    const impatience = setTimeout(() => thyra.stop(), MAX_SHUTDOWN_MS);
    await thyra?.stop('SIGTERM');
    clearTimeout(impatience);
    const kubeconfig = await cluster.serviceAccountKubeconfig(HOME, accountName(account));
    thyra = await startThyra(cluster, { entry, flags, kubeconfig, env: confinement(), byService: true });
    restore = undefined;
  }

  async function setWorkloadControllers(wanted) {
    if (wanted && !workloads) {
      workloads = cluster.startControllers(WORKLOAD_KINDS.map((kind) => `${kind.toLowerCase()}-controller`));
      await workloads.until(() => /Caches are synced.*deployment/i.test(workloads.log()));
    } else if (!wanted && workloads) {
      await workloads.kill();
      workloads = undefined;
    }
  }

  return {
    async prepare(scenario) {
      const { makesPods, ...wanted } = setUpOf(scenario);
      try {
        if (wanted.thirdParty !== current?.thirdParty) await stopCluster();
        if (!cluster) await startCluster(wanted.thirdParty);
        if (server && !(thyra && isDeepStrictEqual(wanted, current))) await startServer(wanted.profile);
        current = wanted;
        await setWorkloadControllers(makesPods);
        restore ??= await takeSnapshot(cluster.etcdUrl);
      } catch (error) {
        await stopCluster();
        throw error;
      }
      return { cluster, thyra, entry, confinement: confinement() };
    },
    /** Gives the reason if the cluster had to be thrown away. */
    async reset() {
      try {
        await restore();
        cluster.forgetDiscovery();
        await cluster.request('GET', '/livez/ping');
        if (thyra)
          await eventually(async () => (await thyra.get('/readyz')).status === 200, {
            timeout: 10_000,
            giveUp: () => !thyra.isRunning(),
          });
        return undefined;
      } catch (error) {
        await stopCluster();
        return error.message;
      }
    },
    async stop() {
      await stopCluster();
      folder.remove();
    },
  };
}
