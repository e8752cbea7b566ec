// Debian's docker-registry on loopback, and the real cosign to sign what is in it.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { noCloudProbes } from '../../no-cloud-probes.js';
import { freePort, startChild, temporaryFolder } from '../child.js';
import { program } from '../programs.js';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const INDEX = 'application/vnd.oci.image.index.v1+json';
/** With the bcrypt hash of `secret`. */
const HTPASSWD = 'ada:$2y$04$thyrathyrathyrathyrat.U2RIKBB2ggNWd6ZrNv6eiVw0r.CzpSK';

export const AUTH = Buffer.from('ada:secret').toString('base64');

const digestOf = (text) => `sha256:${createHash('sha256').update(text).digest('hex')}`;

export async function startRegistry({ password = false } = {}) {
  const folder = temporaryFolder('registry');
  const host = `127.0.0.1:${await freePort()}`;
  const write = (name, value) => {
    writeFileSync(join(folder.path, name), typeof value === 'string' ? value : JSON.stringify(value));
    return join(folder.path, name);
  };
  const auth = password ? { htpasswd: { realm: 'test', path: write('htpasswd', HTPASSWD) } } : undefined;
  const config = { version: 0.1, log: { level: 'error' }, storage: { inmemory: {} }, http: { addr: host }, auth };
  const child = startChild(program('docker-registry'), ['serve', write('registry.yml', config)]);
  // The programs would fetch Sigstore's public trust root. Their proxy refuses, so nothing leaves the machine.
  const proxy = createServer((_, response) => response.writeHead(403).end());
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const proxyUrl = `http://127.0.0.1:${proxy.address().port}`;
  const env = {
    ...noCloudProbes,
    HOME: folder.path,
    DOCKER_CONFIG: folder.path,
    COSIGN_PASSWORD: '',
    HTTPS_PROXY: proxyUrl,
    HTTP_PROXY: proxyUrl,
  };
  write('config.json', { auths: password ? { [host]: { auth: AUTH } } : {} });

  async function call(path, { type, ...options } = {}) {
    const headers = {
      authorization: `Basic ${AUTH}`,
      accept: `${MANIFEST}, ${INDEX}`,
      ...(type && { 'content-type': type }),
    };
    const response = await fetch(new URL(path, `http://${host}/v2/`), { ...options, headers });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  }
  await child.until(() => call(''));

  const registry = {
    host,
    write,
    /** Runs a program in the registry's folder, signed in to it. */
    run: (command, args, extra) => startChild(command, args, { cwd: folder.path, env: { ...env, ...extra } }).exited,
    async cosign(...args) {
      const { code, stderr } = await registry.run(program('cosign'), args);
      if (code !== 0) throw new Error(`cosign ${args.join(' ')}: ${stderr}`);
    },
    /** Makes NAME.key and NAME.pub, and gives the public key. */
    async generateKey(name) {
      await registry.cosign('generate-key-pair', '--output-key-prefix', name);
      return readFileSync(join(folder.path, `${name}.pub`), 'utf8');
    },
    get: async (name, route) => (await call(`${name}/${route}`)).text(),
    async putBlob(name, body) {
      const { headers } = await call(`${name}/blobs/uploads/`, { method: 'POST' });
      await call(`${headers.get('location')}&digest=${digestOf(body)}`, { method: 'PUT', body });
      return { digest: digestOf(body), size: Buffer.byteLength(body) };
    },
    async putManifest(name, value, tag) {
      const body = JSON.stringify(value);
      await call(`${name}/manifests/${tag ?? digestOf(body)}`, { method: 'PUT', body, type: value.mediaType });
      return { digest: digestOf(body), size: body.length };
    },
    /** Pushes a new image. */
    async push(name, tag) {
      const blob = await registry.putBlob(
        name,
        JSON.stringify({ os: 'linux', architecture: 'amd64', id: Math.random() }),
      );
      const manifest = {
        schemaVersion: 2,
        mediaType: MANIFEST,
        config: { mediaType: 'application/vnd.oci.image.config.v1+json', ...blob },
        layers: [],
      };
      const { digest } = await registry.putManifest(name, manifest, tag);
      return { name, tag, digest, tagged: `${host}/${name}:${tag}`, pinned: `${host}/${name}@${digest}` };
    },
    /** `verb` is sign or attest. */
    sign: (verb, image, key, bundles, ...flags) =>
      registry.cosign(
        verb,
        '-y',
        `--key=${key}.key`,
        '--use-signing-config=false',
        `--new-bundle-format=${bundles}`,
        '--tlog-upload=false',
        ...flags,
        image.pinned,
      ),
    async stop() {
      await child.kill();
      proxy.close();
      folder.remove();
    },
  };
  return registry;
}
