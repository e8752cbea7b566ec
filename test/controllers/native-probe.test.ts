import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { ApiClient } from '../../src/cluster/api-client.ts';
import { Transport } from '../../src/cluster/transport.ts';
import { probe } from '../../src/controllers/native-policies/probe.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';

test('the probe waits for an API server that only a new connection reaches', async () => {
  // This stands for two API servers behind a balancer. The second gets every other connection, and lags for two trials.
  const sockets = [];
  let lagsFor = 2;
  const server = createServer((request, response) => {
    const isTrial = request.url.includes('/leases');
    const isRefused = isTrial && !(sockets.indexOf(request.socket) % 2 === 1 && lagsFor > 0 && lagsFor--);
    response.writeHead(isRefused ? 422 : 200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ kind: 'Status', message: "ValidatingAdmissionPolicy 'thyra-load-probe' denied" }));
  }).on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const credentials = async () => ({ headers: {} });
  const api = new ApiClient(new Transport({ server: `http://127.0.0.1:${server.address().port}`, credentials }));
  onTestFinished(() => api.close().then(() => void server.close()));

  const current = builtinDiscovery();
  const cluster = { api, discovery: { current }, locate: async ({ kind }) => current.findKind({ kind }) };
  await probe(
    { name: 'thyra', namespace: 'thyra', cluster },
    'ValidatingAdmissionPolicy',
    new AbortController().signal,
  );
  expect(lagsFor).toBe(0);
});
