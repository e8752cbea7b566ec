// Builds the project's Dockerfile with buildah. Its bases are replaced by stand-ins, made of Debian's C library and
// conda-forge's build of the same Node release, so that no registry is needed.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { imageNode } from '../cluster/install/image.js';
import { program } from '../cluster/programs.js';

const ROOTS = '/etc/ssl/certs/ca-certificates.crt';

const run = (name, ...args) =>
  execFileSync(program(name), args, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: 1 << 26,
  }).trim();

/** Unpacks Debian packages and their dependencies into a folder, without running any of their scripts. */
export function unpackDebian(folder, packages) {
  if (existsSync(join(folder, 'usr'))) return;
  run('mmdebstrap', '--quiet', '--variant=extract', `--include=${packages}`, 'bookworm', folder);
}

/** Writes thyra.tar and pause.tar, which hold localhost/thyra:1 and localhost/pause:1. */
export function buildImages(cache, folder) {
  const storage = ['--root', join(cache, 'storage'), '--runroot', join(cache, 'run'), '--storage-driver', 'vfs'];
  const buildah = (...args) => run('buildah', ...storage, ...args);
  function image(name, fill, ...settings) {
    const container = buildah('from', 'scratch');
    fill(buildah('mount', container));
    buildah('config', '--env=PATH=/usr/local/bin:/usr/bin:/bin', ...settings, container);
    buildah('commit', '--quiet', '--rm', container, name);
  }
  const copy = (from, to, filter) => cpSync(from, to, { recursive: true, verbatimSymlinks: true, filter });

  const system = join(cache, 'system');
  unpackDebian(system, ['libc6', 'busybox-static']);
  const node = imageNode();
  const base = (root) => {
    copy(system, root, (path) => !/\/(?:dev|gconv|share|var)$/.test(path));
    cpSync(ROOTS, join(root, ROOTS), { dereference: true });
    // This build of Node keeps its own code in shared libraries.
    for (const file of readdirSync(join(node, 'lib')).filter((name) => /\.so\b/.test(name))) {
      copy(join(node, 'lib', file), join(root, 'usr/local/lib', file));
    }
  };
  image('stand-in-base', (root) => {
    base(root);
    rmSync(join(root, 'bin/busybox'));
  });
  image(
    'stand-in-node',
    (root) => {
      base(root);
      for (const part of ['bin', 'lib/node_modules']) copy(join(node, part), join(root, 'usr/local', part));
      for (const path of ['tmp', 'root', 'usr/bin']) mkdirSync(join(root, path), { recursive: true });
      execFileSync('chroot', [root, '/bin/busybox', '--install', '-s', '/usr/bin']);
      execFileSync('ln', ['-s', 'busybox', join(root, 'bin/sh')]);
    },
    `--env=NODE_EXTRA_CA_CERTS=${ROOTS}`,
    '--env=npm_config_prefer_offline=true',
  );
  image('pause', (root) => copy(join(system, 'bin/busybox'), join(root, 'sleep')), '--entrypoint=["/sleep","86400"]');

  const bases = ['--build-arg=NODE_IMAGE=localhost/stand-in-node', '--build-arg=BASE_IMAGE=localhost/stand-in-base'];
  const npmCache = execFileSync('npm', ['config', 'get', 'cache'], { encoding: 'utf8' }).trim();
  // With chroot isolation, buildah starts no container runtime on this machine.
  buildah(
    'build',
    '--isolation=chroot',
    '--pull-never',
    `--volume=${npmCache}:/root/.npm`,
    ...bases,
    '--tag=thyra',
    '.',
  );

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const name of ['thyra', 'pause']) {
    buildah('push', '--quiet', name, `docker-archive:${join(folder, name)}.tar:localhost/${name}:1`);
  }
  rmSync(join(cache, 'storage'), { recursive: true, force: true });
}
