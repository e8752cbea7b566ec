// Finds the real programs that cluster tests need, and installs those that are missing.
import { execFileSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const CONDA_PREFIX = fileURLToPath(new URL('../../.cache/programs', import.meta.url));

const SOURCES = {
  etcd: { conda: 'etcd' },
  'kube-apiserver': { conda: 'kubernetes-server=1.34' },
  'kube-controller-manager': { conda: 'kubernetes-server=1.34' },
  kubectl: { conda: 'kubernetes-client=1.34' },
  helm: { conda: 'kubernetes-helm' },
  kustomize: { conda: 'kustomize' },
  cosign: { conda: 'cosign' },
  kyverno: { conda: 'kyverno-cli=1.17.1' },
  vault: { conda: 'vault' },
  moto_server: { conda: ['moto', 'flask', 'flask-cors'] },
  squid: { apt: 'squid' },
  'docker-registry': { apt: 'docker-registry' },
  chromium: { apt: 'chromium' },
  'firefox-esr': { apt: 'firefox-esr' },
  openssl: { apt: 'openssl' },
  jq: { apt: 'jq' },
  bwrap: { apt: 'bubblewrap' },
  prometheus: { apt: 'prometheus' },
};

/** Only `npm run test:vm` needs these. */
export const VM_PROGRAMS = {
  kubelet: { conda: 'kubernetes-node=1.34' },
  'kube-proxy': { conda: 'kubernetes-node=1.34' },
  'kube-scheduler': { conda: 'kubernetes-server=1.34' },
  buildah: { apt: 'buildah' },
  mmdebstrap: { apt: 'mmdebstrap' },
  mke2fs: { apt: 'e2fsprogs' },
  'qemu-system-x86_64': { apt: 'qemu-system-x86' },
};

/** Only the benchmarks need these. */
const BENCH_PROGRAMS = {
  opa: { conda: 'opa=1.17' },
  wrk: { apt: 'wrk' },
  time: { apt: 'time' },
};

/** PATH, followed by the folders that missing programs are installed into. */
export const programPath = [process.env.PATH, join(CONDA_PREFIX, 'bin'), '/usr/sbin'].join(delimiter);

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function find(name) {
  return programPath
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

/** The path of a program. A test that lacks one fails here: it is never skipped. */
export function program(name) {
  const path = find(name);
  if (!path) throw new Error(`${name} is not on PATH. \`npm run test:cluster\` installs it.`);
  return path;
}

function install(installer, packages, commands) {
  if (packages.length === 0) return;
  if (!find(installer)) {
    throw new Error(`Cannot install ${packages.join(', ')} without ${installer}. Install it, or put them on PATH.`);
  }
  const needsSudo = installer === 'apt-get' && process.getuid() !== 0;
  for (const args of commands) {
    const [command, ...rest] = [...(needsSudo ? ['sudo'] : []), installer, ...args];
    execFileSync(command, rest, { stdio: 'inherit', env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
  }
}

/** Installs whichever of the named programs are missing, and throws if one still is. */
export function ensurePrograms(names = Object.keys(SOURCES)) {
  const missing = names.filter((name) => !find(name));
  const packagesFrom = (source) => [
    ...new Set(missing.flatMap((name) => (SOURCES[name] ?? VM_PROGRAMS[name] ?? BENCH_PROGRAMS[name])[source] ?? [])),
  ];
  const conda = packagesFrom('conda');
  const verb = isExecutable(join(CONDA_PREFIX, 'conda-meta')) ? 'install' : 'create';
  install('micromamba', conda, [[verb, '-y', '-q', '-p', CONDA_PREFIX, '-c', 'conda-forge', ...conda]]);
  const apt = packagesFrom('apt');
  install('apt-get', apt, [
    ['update', '-qq'],
    ['install', '-y', '-qq', '--no-install-recommends', ...apt],
  ]);
  names.forEach(program);
}

/** The folder of a release of Node, such as `26` or `24.16.0`. It is installed if it is missing, and never put on PATH. */
export function nodeRelease(version) {
  const prefix = join(CONDA_PREFIX, `../node-${version}`);
  const missing = isExecutable(join(prefix, 'bin/node')) ? [] : [`nodejs=${version}`];
  install('micromamba', missing, [['create', '-y', '-q', '-p', prefix, '-c', 'conda-forge', ...missing]]);
  return prefix;
}
