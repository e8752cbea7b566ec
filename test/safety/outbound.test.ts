import { once } from 'node:events';
import { createServer } from 'node:https';
import { expect, onTestFinished, test, vi } from 'vitest';
import { OutboundGuard } from '../../src/cluster/outbound-guard.ts';
import { OutboundClient } from '../../src/cluster/outbound.ts';
import { issue } from '../../src/controllers/certificates/issue.ts';
import { listen } from '../images/registry.ts';

// Only the guard is asked. No test gives a client such an address, since it would connect if the guard broke.
test('the guard refuses a metadata address that is not link-local', () => {
  expect(() => new OutboundGuard({}).checkAddress('100.100.100.200')).toThrow('is blocked');
});

async function service(body = '') {
  const answer = vi.fn((_, response) => response.end(body));
  return { answer, url: `http://${await listen(answer)}` };
}

test('the client sends nothing to a URL that is off the allow list', async () => {
  const { answer, url } = await service();
  await expect(new OutboundClient({ allow: [`${url}/yes`] }).send({ url })).rejects.toThrow('allow list');
  expect(answer).not.toHaveBeenCalled();
});

test('the client bounds a response when no limit is given', async () => {
  const { url } = await service(Buffer.alloc((2 << 20) + 1));
  await expect(new OutboundClient().send({ url }).then(({ status }) => status)).rejects.toThrow('limit of 2097152');
});

test('the client follows no redirect from https to http', async () => {
  const plain = await service();
  const keyPair = await issue({ commonName: 'secure', hosts: ['127.0.0.1'], milliseconds: 3_600_000 });
  const secure = createServer(keyPair, (_, response) => response.writeHead(302, { location: plain.url }).end());
  await once(secure.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => secure.close().closeAllConnections());
  const request = { url: `https://127.0.0.1:${secure.address().port}`, caBundle: keyPair.cert };
  await expect(new OutboundClient().send(request)).rejects.toThrow('redirected from https to http');
  expect(plain.answer).not.toHaveBeenCalled();
});
