// Runs a Deployment's container under bubblewrap, as a kubelet would lay it out: the image's files on a read-only root,
// its user and entry point, the Pod's arguments and environment, and the service account at its usual path.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startChild } from '../child.js';
import { program } from '../programs.js';
import { imageNode, imageSettings } from './image.js';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
/** This machine's C libraries stand in for those of the base image. */
const SYSTEM = ['/lib', '/lib64', '/usr/lib', '/etc/ssl/certs'].filter(existsSync);

/** Gives `files`, the folder that is the image's /app, and `run`, which starts a program in the container. */
export async function prepareContainer(cluster, { metadata: { namespace }, spec: { template } }) {
  const { entrypoint, user, folder } = imageSettings();
  const [{ args, env, volumeMounts, securityContext }] = template.spec.containers;
  const [files, account] = ['app', 'account'].map((name) => join(cluster.folder, name));
  execFileSync(process.execPath, ['scripts/image-files.js', files]);

  const tokens = `/api/v1/namespaces/${namespace}/serviceaccounts/${template.spec.serviceAccountName}/token`;
  const { token } = (await cluster.request('POST', tokens, { spec: {} })).status;
  mkdirSync(account);
  for (const [name, text] of Object.entries({ token, namespace, 'ca.crt': cluster.ca }))
    writeFileSync(join(account, name), text);

  const { hostname, port } = new URL(cluster.url);
  const variables = [
    { name: 'KUBERNETES_SERVICE_HOST', value: hostname },
    { name: 'KUBERNETES_SERVICE_PORT', value: port },
    ...env,
  ];
  const layout = [
    ['--unshare-user', '--unshare-pid', '--uid', user[0], '--gid', user[1], '--cap-drop', 'ALL', '--die-with-parent'],
    ['--clearenv', ...variables.flatMap(({ name, value }) => ['--setenv', name, value])],
    ...SYSTEM.map((path) => ['--ro-bind', path, path]),
    ['--ro-bind', imageNode(), '/usr/local', '--ro-bind', files, '/app', '--ro-bind', account, ACCOUNT],
    ...volumeMounts.map(({ mountPath }) => ['--tmpfs', mountPath]),
    ['--proc', '/proc', '--dev', '/dev', '--chdir', folder],
    securityContext.readOnlyRootFilesystem ? ['--remount-ro', '/'] : [],
  ].flat();
  return { files, run: (command = [...entrypoint, ...args]) => startChild(program('bwrap'), [...layout, ...command]) };
}
