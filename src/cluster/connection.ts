import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Connection } from './transport.ts';

export interface ConnectionOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Whether this is a Pod that has not been pointed at some other cluster. */
export function usesServiceAccount(): boolean {
  return !process.env.KUBECONFIG && !!process.env.KUBERNETES_SERVICE_HOST;
}

/** Uses the first of these: the given kubeconfig, $KUBECONFIG, the Pod's service account, ~/.kube/config. */
export async function findConnection({ kubeconfig, context }: ConnectionOptions): Promise<Connection> {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!kubeconfig && usesServiceAccount()) return serviceAccountConnection(host, port, SERVICE_ACCOUNT);
  const candidates = kubeconfig ? [kubeconfig] : (KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = candidates.filter((file) => existsSync(file));
  if (files.length === 0) throw new Error(`there is no kubeconfig at ${candidates.join(' or ')}`);
  const { kubeconfigConnection } = await import('./kubeconfig.ts');
  return kubeconfigConnection(files, context);
}

export function serviceAccountConnection(host: string, port: string, folder: string): Connection {
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: readFileSync(join(folder, 'namespace'), 'utf8').trim(),
    credentials: async () => ({
      ca: await readFile(join(folder, 'ca.crt'), 'utf8'),
      headers: { authorization: `Bearer ${(await readFile(join(folder, 'token'), 'utf8')).trim()}` },
    }),
  };
}
