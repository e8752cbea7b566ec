import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, startChild } from './child.js';
import { startControlPlane } from './control-plane.js';
import { eventually } from './eventually.js';
import { exchange } from './http.js';

const settings = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

test('objects survive a restart of the API server, and a write waits for a paused etcd', async () => {
  const cluster = await startControlPlane();
  onTestFinished(cluster.stop);
  await cluster.create(settings('before'));
  await cluster.restartApiServer();
  expect(await cluster.get(settings('before'))).toMatchObject(settings('before'));
  expect(await cluster.list('admissionregistration.k8s.io/v1beta1', 'MutatingAdmissionPolicy')).toEqual([]);

  const pause = cluster.pauseEtcd(1000);
  const write = cluster.create(settings('during'));
  expect(await Promise.race([write, sleep(500, 'waiting')])).toBe('waiting');
  await pause;
  expect(await write).toMatchObject(settings('during'));
});

test('no port is given out twice, by one process or by two', async () => {
  const ours = await Promise.all(Array.from({ length: 400 }, freePort));
  const program = `const { freePort } = await import(process.argv[1]);
    console.log(JSON.stringify(await Promise.all(Array.from({ length: 400 }, freePort))));`;
  const module = new URL('child.js', import.meta.url).href;
  const { stdout } = await startChild(process.execPath, ['--input-type=module', '-e', program, module]).exited;
  expect(new Set([...ours, ...JSON.parse(stdout)]).size).toBe(800);
});

test('a killed test leaves no process or folder', async () => {
  const program = `const { startControlPlane } = await import(process.argv[1]);
    const { etcdUrl, folder } = await startControlPlane();
    console.log(JSON.stringify({ etcdUrl, folder }));`;
  const module = new URL('control-plane.js', import.meta.url).href;
  const parent = startChild(process.execPath, ['--input-type=module', '-e', program, module]);
  let started;
  await parent.until(() => (started = JSON.parse(parent.log())));
  expect((await exchange(`${started.etcdUrl}/health`)).status).toBe(200);
  await parent.kill();
  await eventually(() => expect(exchange(`${started.etcdUrl}/health`)).rejects.toThrow('ECONNREFUSED'));
  await eventually(() => !existsSync(started.folder));
});

test('a webhook that names a Service is called on its loopback port', async () => {
  const cluster = await startControlPlane();
  onTestFinished(cluster.stop);
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=gate -addext subjectAltName=DNS:gate.shop.svc -keyout -';
  const pem = execFileSync('openssl', request.split(' '), { stdio: 'pipe' });
  const server = createServer({ key: pem, cert: pem }, async (incoming, outgoing) => {
    const { request: asked, ...review } = await json(incoming);
    const response = { uid: asked.uid, allowed: false, status: { message: 'the gate is shut' } };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const service = { name: 'gate', namespace: 'shop' };
  await cluster.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'gate' },
    webhooks: [
      {
        name: 'gate.shop.svc',
        clientConfig: { service, caBundle: pem.toString('base64') },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
      },
    ],
  });
  const attempt = () => cluster.create(settings('any'), { dryRun: 'All' });
  await eventually(() => expect(attempt()).rejects.toThrow('failed calling webhook'));
  cluster.routeService(service, server.address().port);
  await expect(attempt()).rejects.toThrow('the gate is shut');
});
