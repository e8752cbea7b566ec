import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { NameResolver } from '../../../src/cluster/outbound-dns.ts';
import { OutboundClient } from '../../../src/cluster/outbound.ts';
import { issue } from '../../../src/controllers/certificates/issue.ts';
import { temporaryFolder } from '../child.js';
import { eventually } from '../eventually.js';
import { listenBehindProxy, startSquid } from './squid.js';

const folder = temporaryFolder('proxy');
const authority = join(folder.path, 'authority.pem');
let squid, plain, secure;

function answer({ url, headers, socket }, response) {
  if (url === '/names') response.end(`${socket.servername} ${headers.host}`);
  else if (url !== '/hang') response.end(headers.via ? 'proxied' : 'direct');
}

beforeAll(async () => {
  const keyPair = await issue({
    commonName: 'private',
    hosts: ['127.0.0.2', 'registry.test'],
    milliseconds: 3_600_000,
  });
  writeFileSync(authority, keyPair.cert);
  const tlsPort = await listenBehindProxy(createSecureServer(keyPair, answer));
  secure = `https://127.0.0.2:${tlsPort}`;
  plain = `http://127.0.0.2:${await listenBehindProxy(createServer(answer))}`;
  squid = await startSquid(tlsPort);
});

afterEach(() => vi.unstubAllEnvs());
afterAll(() => squid?.stop().then(folder.remove));

async function get(url, env, client = new OutboundClient(), namespaced = false) {
  const unset = { NO_PROXY: '', no_proxy: '', http_proxy: '', https_proxy: '', SSL_CERT_FILE: '', SSL_CERT_DIR: '' };
  const all = { ...unset, HTTP_PROXY: squid.address, HTTPS_PROXY: squid.address, ...env };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  return (await client.send({ url, namespaced })).body.toString();
}

test('plain HTTP goes through a proxy that has no scheme and refuses CONNECT, unless NO_PROXY covers it', async () => {
  expect(await get(plain)).toBe('proxied');
  expect(await get(plain, { NO_PROXY: '10.0.0.0/8' })).toBe('proxied');
  expect(await get(plain, { NO_PROXY: '127.0.0.0/8' })).toBe('direct');
  expect(await get(plain, { NO_PROXY: '*' })).toBe('direct');
});

test('a request that hangs in the proxy holds up no other', async () => {
  const client = new OutboundClient({ timeoutMs: 200_000 });
  void get(`${plain}/hang`, {}, client).catch(() => {});
  expect(await get(plain, {}, client)).toBe('proxied');
});

test('HTTPS is tunnelled, and SSL_CERT_FILE and SSL_CERT_DIR name a private authority', async () => {
  await expect(get(secure)).rejects.toThrow('certificate');
  await eventually(() => expect(squid.log()).toContain(`CONNECT ${new URL(secure).host} 200`));
  // Squid cannot add its header inside a tunnel.
  expect(await get(secure, { SSL_CERT_FILE: authority })).toBe('direct');
  expect(await get(secure, { SSL_CERT_DIR: folder.path, NO_PROXY: '*' })).toBe('direct');
});

test("for a namespaced policy, the proxy is told the address that was checked, and not the host's name", async () => {
  const resolve = vi.spyOn(NameResolver.prototype, 'resolve').mockResolvedValue([{ address: '127.0.0.2', family: 4 }]);
  onTestFinished(() => resolve.mockRestore());
  const asTenant = (origin, name, namespacedPolicyHosts = ['127.0.0.2/32']) => {
    const client = new OutboundClient({ namespacedPolicyHosts });
    return get(`${origin.replace('127.0.0.2', name)}/names`, { SSL_CERT_FILE: authority }, client, true);
  };
  expect(await asTenant(secure, 'registry.test')).toBe(`registry.test registry.test:${new URL(secure).port}`);
  await expect(asTenant(secure, 'other.test')).rejects.toThrow("does not match certificate's altnames");
  await expect(asTenant(secure, 'registry.test', [])).rejects.toThrow('a private address');
  await expect(asTenant(plain, 'registry.test')).rejects.toThrow('the proxy refused a tunnel');
  expect(squid.log()).not.toContain('.test');
});
