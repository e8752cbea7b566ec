// A real etcd, API server and, on request, controller manager, on loopback. There is no kubelet: Pods never run.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApi } from './api.js';
import { freePort, startChild, temporaryFolder, toFlags } from './child.js';
import { program } from './programs.js';
import { startServiceProxy } from './service-proxy.js';

/** What a policy engine relies on. Workload controllers are left to the tests that want Pods made. */
export const BASIC_CONTROLLERS = [
  'namespace-controller',
  'garbage-collector-controller',
  'serviceaccount-controller',
  'clusterrole-aggregation-controller',
  'validatingadmissionpolicy-status-controller',
];

// Memory is cheaper here than the collector's CPU time.
const startGo = (name, args, env) => startChild(program(name), args, { env: { ...process.env, GOGC: '300', ...env } });

async function startEtcd(folder) {
  const [url, peer] = [await freePort(), await freePort()].map((port) => `http://127.0.0.1:${port}`);
  const flags = toFlags({
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
  });
  return { url, child: startGo('etcd', flags) };
}

/**
 * Options:
 * - `controllers`: true for BASIC_CONTROLLERS, or a list of names. Without them a deleted namespace never goes, owned
 *   objects are not collected, and Pods need no service account.
 * - `apiServerFlags`, `controllerFlags`: more arguments, which win over ours.
 * - `prepare(api)`: runs before the controllers start. The garbage collector takes 30 s to notice a later CRD.
 */
export async function startControlPlane(options = {}) {
  const { controllers = false, apiServerFlags = [], controllerFlags = [], prepare } = options;
  const folder = temporaryFolder('cluster');
  const write = (name, content) => {
    writeFileSync(join(folder.path, name), content, { mode: 0o600 });
    return join(folder.path, name);
  };
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const token = randomUUID();
  const caFile = join(folder.path, 'apiserver.crt');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const keyFile = write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const tokenFile = write('tokens.csv', `${token},kubernetes-admin,1,system:masters\n`);
  const services = await startServiceProxy();
  const children = {};
  let etcdUrl;
  let api;
  let kubeconfig;

  function kubeconfigFor(userToken) {
    const authority = readFileSync(caFile, 'base64');
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'local', cluster: { server: url, 'certificate-authority-data': authority } }],
      users: [{ name: 'user', user: { token: userToken } }],
      contexts: [{ name: 'local', context: { cluster: 'local', user: 'user' } }],
      'current-context': 'local',
    };
    return write(`kubeconfig-${randomUUID()}`, JSON.stringify(config));
  }

  async function startApiServer() {
    const flags = toFlags({
      'etcd-servers': etcdUrl,
      'cert-dir': folder.path,
      'secure-port': port,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'service-account-key-file': keyFile,
      'service-account-signing-key-file': keyFile,
      'service-account-issuer': 'https://kubernetes.default.svc',
      'service-cluster-ip-range': '10.96.0.0/16',
      'token-auth-file': tokenFile,
      'authorization-mode': 'RBAC',
      'allow-privileged': true,
      'enable-priority-and-fairness': false,
      'feature-gates': 'MutatingAdmissionPolicy=true',
      'runtime-config': 'admissionregistration.k8s.io/v1beta1=true,admissionregistration.k8s.io/v1alpha1=true',
      ...(controllers ? {} : { 'disable-admission-plugins': 'ServiceAccount' }),
    });
    children.apiServer = startGo('kube-apiserver', [...flags, ...apiServerFlags], services.env);
    await children.apiServer.until(async () => {
      // The server writes its certificate before it listens.
      const candidate = api ?? createApi({ url, token, ca: readFileSync(caFile) });
      await candidate.request('GET', '/readyz');
      await candidate.request('GET', '/api/v1/namespaces/default');
      api = candidate;
    });
  }

  function startControllers(names) {
    const flags = toFlags({
      kubeconfig,
      controllers: names.join(),
      'secure-port': 0,
      'leader-elect': false,
      'service-account-private-key-file': keyFile,
      'root-ca-file': caFile,
      'use-service-account-credentials': true,
      'kube-api-qps': 500,
      'kube-api-burst': 1000,
    });
    children[names] = startGo('kube-controller-manager', [...flags, ...controllerFlags]);
    return children[names];
  }

  async function stopApiServer() {
    await children.apiServer.kill();
    api.closeConnections();
  }

  async function stop() {
    await Promise.all(Object.values(children).map((child) => child.kill()));
    api?.closeConnections();
    services.close();
    folder.remove();
  }

  try {
    ({ url: etcdUrl, child: children.etcd } = await startEtcd(folder.path));
    await startApiServer();
    kubeconfig = kubeconfigFor(token);
    await prepare?.(api);
    if (controllers) {
      const manager = startControllers(controllers === true ? BASIC_CONTROLLERS : controllers);
      await manager.until(() => api.request('GET', '/api/v1/namespaces/default/serviceaccounts/default'));
    }
    return {
      ...api,
      url,
      token,
      caFile,
      ca: readFileSync(caFile, 'utf8'),
      kubeconfig,
      /** Removed with the cluster. */
      folder: folder.path,
      children,
      etcdUrl,
      /** `routeService({name, namespace, port}, loopbackPort)` sends a Service's webhook calls to that port. */
      routeService: services.route,
      /** Starts one more controller manager, with the named controllers, and gives its process. */
      startControllers,
      kubeconfigFor,
      /** A kubeconfig with only the rights of a service account, which must exist. */
      async serviceAccountKubeconfig(namespace, name) {
        const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
        return kubeconfigFor((await api.request('POST', path, { spec: { expirationSeconds: 86_400 } })).status.token);
      },
      /** Gives `{code, stdout, stderr}`. */
      kubectl: (...args) =>
        startChild(program('kubectl'), [...toFlags({ kubeconfig, 'cache-dir': join(folder.path, 'cache') }), ...args])
          .exited,
      stopApiServer,
      startApiServer,
      /** SIGKILL, then the same address and data. */
      restartApiServer: () => stopApiServer().then(startApiServer),
      async pauseEtcd(milliseconds) {
        children.etcd.signal('SIGSTOP');
        await sleep(milliseconds);
        children.etcd.signal('SIGCONT');
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
