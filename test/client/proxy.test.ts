// These tests are about the rules for choosing a proxy. test/cluster/images/proxy.test.ts runs a real Squid.
import { expect, test } from 'vitest';
import { NameResolver } from '../../src/cluster/outbound-dns.ts';
import { OutboundGuard } from '../../src/cluster/outbound-guard.ts';
import { proxyFor } from '../../src/cluster/outbound-proxy.ts';
import { Transport } from '../../src/cluster/transport.ts';
import { listen } from '../images/registry.ts';

test.each([
  ['*', 'https://a.test', undefined],
  ['10.0.0.0/8', 'https://10.1.2.3:5000', 'https://11.0.0.1'],
  ['fd00::/8', 'https://[fd00::1]', 'https://10.0.0.1'],
  ['fd00::1', 'https://[fd00:0::1]:5000', 'https://[fd00::2]'],
  ['[fd00::1]:5000', 'https://[fd00::1]:5000', 'https://[fd00::1]'],
  ['other.test, Corp.test', 'https://corp.test', 'https://notcorp.test'],
  ['corp.test', 'https://a.corp.test', 'https://corp.test.example'],
  ['.corp.test', 'https://a.corp.test', 'https://corp.test'],
  ['*.corp.test', 'https://a.b.corp.test', 'https://corp.test'],
  ['corp.test:443', 'https://corp.test', 'https://corp.test:5000'],
  [',', 'https://localhost:5000', 'https://a.test'],
])('NO_PROXY=%s exempts %s and not %s', (NO_PROXY, exempt, proxied) => {
  const env = { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY };
  expect(proxyFor(new URL(exempt), env)).toBeUndefined();
  if (proxied) expect(proxyFor(new URL(proxied), env)).toBe('http://proxy.test:3128');
});

test('each scheme has its own variable, in either case, and a bad value is not quoted', () => {
  expect(proxyFor(new URL('http://a.test'), { http_proxy: 'http://p.test' })).toBe('http://p.test');
  expect(proxyFor(new URL('http://a.test'), { HTTPS_PROXY: 'http://p.test' })).toBeUndefined();
  expect(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY: 'ada:secret@' })).toThrow(
    /^HTTPS_PROXY is not the address of a proxy$/,
  );
});

test('while the resolver is held up, a name keeps its last addresses', async () => {
  const addresses = [{ address: '192.0.2.1', family: 4 }];
  const answers = [Promise.resolve(addresses), new Promise(() => {})];
  const resolver = new NameResolver(() => answers.shift());
  await resolver.resolve('a.test');
  expect(await Promise.all([resolver.resolve('a.test'), resolver.resolve('a.test')])).toEqual([addresses, addresses]);
});

test('only public addresses are open to a namespaced policy', () => {
  const guard = new OutboundGuard({ namespacedPolicyHosts: ['10.9.0.0/16', '169.254.0.0/16'] });
  const closed =
    '127.0.0.2 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 168.63.129.16 240.0.0.1 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 fd12::1 fec0::1 2002:a00:1::';
  for (const address of closed.split(' ')) expect(() => guard.checkAddress(address, true), address).toThrow('private');
  for (const address of ['8.8.8.8', '2600::1', '10.9.0.1'])
    expect(() => guard.checkAddress(address, true)).not.toThrow();
  expect(() => guard.checkAddress('169.254.1.1', true)).toThrow('is blocked');
});

test('a plain-HTTP API server is asked through its proxy without CONNECT, and a watch holds up no call', async () => {
  const server = `http://${await listen((_, response) => response.end('direct'))}`;
  const proxy = await listen(({ url }, response) =>
    url.endsWith('/watch') ? response.write('{}') : response.end(url),
  );
  const transport = new Transport({ server, proxy: `http://${proxy}`, credentials: async () => ({ headers: {} }) });
  const get = (path, isWatch) => transport.send({ method: 'GET', path, headers: {}, timeoutMs: 60_000, isWatch });
  const watches = await Promise.all([get('/watch', true), get('/watch', true)]);
  expect(await (await get('/api')).body.text()).toBe(`${server}/api`);
  for (const { body } of watches) body.on('error', () => {});
  await transport.close();
});
