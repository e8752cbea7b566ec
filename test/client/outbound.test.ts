import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, describe, expect, test } from 'vitest';
import { OutboundGuard } from '../../src/cluster/outbound-guard.ts';
import { OutboundClient } from '../../src/cluster/outbound.ts';

describe('the guard', () => {
  const guard = new OutboundGuard({});

  test.each([
    'http://169.254.169.254/latest',
    'http://0xa9fea9fe/',
    'http://2852039166/',
    'http://[::ffff:169.254.169.254]/',
    'http://[64:ff9b::a9fe:a9fe]/',
    'http://[fe80::1]/',
    'http://[fd00:ec2::254]/',
    'http://Metadata.Google.Internal./',
  ])('refuses %s', (url) => expect(() => guard.checkUrl(new URL(url))).toThrow('is blocked'));

  test('refuses a resolved link-local address and other schemes, and allows the rest', () => {
    expect(() => guard.checkAddress('169.254.1.1')).toThrow('is blocked');
    expect(() => guard.checkUrl(new URL('file:///etc/passwd'))).toThrow('may not be called');
    expect(() => guard.checkAddress('10.0.0.1')).not.toThrow();
    expect(() => guard.checkUrl(new URL('https://example.test/a'))).not.toThrow();
  });

  test.each([
    ['https://api.test/v1', true],
    ['https://api.test:443/v1/a?b=c', true],
    ['https://api.test/v10', false],
    ['https://api.test/v1/../admin', false],
    ['https://api.test/v1/.a/../../admin', false],
    ['https://api.test/v1/..%2fadmin', false],
    ['https://api.test.evil.test/v1', false],
    ['https://api.test@evil.test/v1', false],
    ['http://api.test/v1', false],
  ])('an allow list on %s', (url, allowed) => {
    const check = () => new OutboundGuard({ allow: ['https://api.test/v1'] }).checkUrl(new URL(url));
    if (allowed) expect(check).not.toThrow();
    else expect(check).toThrow('allow list');
  });

  test('names a bad entry', () => {
    expect(() => new OutboundGuard({ allow: ['api.test'] })).toThrow('"api.test"');
    expect(() => new OutboundGuard({ block: ['10.0.0.0/99'] })).toThrow('"10.0.0.0/99"');
  });
});

describe('the client', async () => {
  const seen = [];
  const start = async () => {
    const server = createServer((request, response) => {
      const url = new URL(request.url, 'http://any');
      seen.push(url.pathname);
      if (url.pathname === '/go') response.writeHead(302, { location: url.searchParams.get('to') ?? '/go' }).end();
      else if (url.pathname === '/big') response.end('x'.repeat(5000));
      else if (url.pathname === '/stall') response.write('{');
      else response.end(JSON.stringify(request.headers));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return { server, url: `http://127.0.0.1:${server.address().port}` };
  };
  const [first, second] = [await start(), await start()];
  afterAll(() => [first, second].forEach(({ server }) => server.close().closeAllConnections()));
  const get = (options, url, headers?) => new OutboundClient(options).call({ method: 'GET', url, headers });

  test('sends no credential unasked, and none to another origin', async () => {
    const headers = { Authorization: 'Bearer t', 'X-Key': 'k' };
    expect((await get({}, first.url)).body).not.toHaveProperty('authorization');
    expect((await get({}, `${first.url}/go?to=/here`, headers)).body).toMatchObject({ 'x-key': 'k' });
    const { body } = await get({}, `${first.url}/go?to=${second.url}`, headers);
    expect(body).not.toHaveProperty('authorization');
    expect(body).not.toHaveProperty('x-key');
  });

  test('checks a redirect as it checks the first URL', async () => {
    await expect(get({ allow: [first.url] }, `${first.url}/go?to=${second.url}/no`)).rejects.toThrow('allow list');
    expect(seen).not.toContain('/no');
  });

  test('checks what a name resolves to', async () => {
    const url = `${first.url.replace('127.0.0.1', 'localhost')}/resolved`;
    await expect(get({ block: ['127.0.0.0/8', '::1'] }, url)).rejects.toThrow('is blocked');
    expect(seen).not.toContain('/resolved');
    expect((await get({}, url)).status).toBe(200);
  });

  test('bounds size, time and redirects', async () => {
    await expect(get({ maxBytes: 1000 }, `${first.url}/big`)).rejects.toThrow('limit of 1000 bytes');
    await expect(get({ timeoutMs: 100 }, `${first.url}/stall`)).rejects.toThrow('limit of 100 ms');
    await expect(get({}, `${first.url}/go`)).rejects.toThrow('limit of 5 redirects');
  });
});

test.each([
  ['host.test:8080', 'http://host.test:8080/', 'http://host.test/'],
  ['host.test:443', 'https://host.test./', 'http://host.test/'],
  ['*.corp.test', 'https://a.b.corp.test:8443/', 'https://corp.test/'],
  ['[::1]:80', 'http://[::1]/', 'http://[::1]:81/'],
])('the block list entry %s refuses %s and not %s', (entry, refused, allowed) => {
  const guard = new OutboundGuard({ block: [entry] });
  expect(() => guard.checkUrl(new URL(refused))).toThrow('is blocked');
  expect(() => guard.checkUrl(new URL(allowed))).not.toThrow();
});

test('a blocked host may be written with its final dot', () => {
  expect(() => new OutboundGuard({ block: ['Host.test.'] }).checkUrl(new URL('http://host.test'))).toThrow('blocked');
});
