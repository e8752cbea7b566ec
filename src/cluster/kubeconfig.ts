import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf } from '../values/errors.ts';
import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { parseYaml } from '../values/yaml.ts';
import type { Connection, Credentials } from './transport.ts';
import { proxyFor } from './outbound-proxy.ts';
import { trustedAuthorities } from './outbound-roots.ts';

/** A cluster, user or context, with the folder that its relative paths start from. */
interface Entry {
  readonly fields: JsonObject;
  readonly folder: string;
}

type PluginOutput = { headers: Record<string, string>; cert?: string; key?: string };

/** As with kubectl, the first file to set a name or the current context wins. */
export function kubeconfigConnection(files: readonly string[], contextName: string | undefined): Connection {
  const configs = files.map(readConfig);
  const find = (section: string, name: Json | undefined, among = configs): Entry => {
    for (const { fields, folder } of among) {
      const list = fields[`${section}s`];
      const item = Array.isArray(list) ? list.filter(isObject).find((entry) => entry.name === name) : undefined;
      if (item) return { fields: isObject(item[section]) ? item[section] : {}, folder };
    }
    throw new Error(`the kubeconfig ${files.join(', ')} has no ${section} named "${String(name)}"`);
  };
  const current = contextName ?? configs.map((config) => text(config, 'current-context')).find(Boolean);
  if (!current) throw new Error(`the kubeconfig ${files.join(', ')} has no current context`);
  const context = find('context', current);
  const cluster = find('cluster', context.fields.cluster);
  const server = text(cluster, 'server');
  if (!server || !URL.canParse(server)) throw new Error(`the cluster of context "${current}" has no server URL`);
  const user = context.fields.user ? find('user', context.fields.user) : { fields: {}, folder: '' };
  const credentials = credentialsOf(user);
  let ca = pem(cluster, 'certificate-authority') ?? trustedAuthorities().join('\n');
  const currentAuthority = (): string | undefined => {
    try {
      const latest = find('cluster', context.fields.cluster, files.map(readConfig));
      if (text(latest, 'server') === server) ca = pem(latest, 'certificate-authority') || ca;
    } catch {
      // The file may be half written or gone, and the last authority is still the best guess.
    }
    return ca;
  };
  return {
    server,
    context: current,
    serverName: text(cluster, 'tls-server-name'),
    insecure: cluster.fields['insecure-skip-tls-verify'] === true,
    proxy: text(cluster, 'proxy-url') ?? proxyFor(new URL(server)),
    namespace: text(context, 'namespace'),
    credentials: async () => ({ ...(await credentials()), ca: currentAuthority() }),
  };
}

function readConfig(file: string): Entry {
  try {
    const value = parseYaml(readFileSync(file, 'utf8'));
    return { fields: isObject(value) ? value : {}, folder: dirname(resolve(file)) };
  } catch (error) {
    // Only the first line: the rest quotes the file, which holds credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

function text({ fields }: Entry, key: string): string | undefined {
  const value = fields[key];
  return typeof value === 'string' && value ? value : undefined;
}

function fileText(entry: Entry, key: string): string | undefined {
  const path = text(entry, key);
  return path && readFileSync(resolve(entry.folder, path), 'utf8');
}

function pem(entry: Entry, key: string): string | undefined {
  const data = text(entry, `${key}-data`);
  return data ? Buffer.from(data, 'base64').toString() : fileText(entry, key);
}

function credentialsOf(user: Entry): () => Promise<Credentials> {
  let plugin: Promise<() => Promise<PluginOutput>> | undefined;
  return async () => {
    const usesPlugin = user.fields.exec || user.fields['auth-provider'];
    const fromPlugin = usesPlugin ? await (await (plugin ??= loadPlugin(user)))() : undefined;
    const token = fileText(user, 'tokenFile')?.trim() ?? text(user, 'token');
    const authorization = token ? `Bearer ${token}` : fromPlugin?.headers.Authorization;
    const impersonated = text(user, 'as');
    return {
      headers: { ...(authorization && { authorization }), ...(impersonated && { 'impersonate-user': impersonated }) },
      cert: fromPlugin?.cert ?? pem(user, 'client-certificate'),
      key: fromPlugin?.key ?? pem(user, 'client-key'),
    };
  };
}

// The package's index loads a generated client for every API, which takes a second and tens of megabytes.
async function loadPlugin({ fields, folder }: Entry): Promise<() => Promise<PluginOutput>> {
  const exec = isObject(fields.exec) ? execSettings(fields.exec, folder) : undefined;
  const user = { name: 'user', exec, authProvider: fields['auth-provider'] };
  const plugin = exec
    ? new (await import('@kubernetes/client-node/dist/exec_auth.js')).ExecAuth()
    : new (await import('@kubernetes/client-node/dist/oidc_auth.js')).OpenIDConnectAuth();
  if (!plugin.isAuthProvider(user)) throw new Error('the only auth-provider that a kubeconfig may name is oidc');
  return async () => {
    const output: PluginOutput = { headers: {} };
    await plugin.applyAuthentication(user, output);
    return output;
  };
}

function execSettings(exec: JsonObject, folder: string): JsonObject {
  const command = String(exec.command);
  const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } });
  return {
    command: command.includes('/') ? resolve(folder, command) : command,
    args: exec.args ?? [],
    env: [...(Array.isArray(exec.env) ? exec.env : []), { name: 'KUBERNETES_EXEC_INFO', value: info }],
  };
}
