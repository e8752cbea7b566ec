import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startChild } from './child.js';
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

  cluster.pauseEtcd();
  const write = cluster.create(settings('during'));
  expect(await Promise.race([write, sleep(500, 'waiting')])).toBe('waiting');
  cluster.resumeEtcd();
  expect(await write).toMatchObject(settings('during'));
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
