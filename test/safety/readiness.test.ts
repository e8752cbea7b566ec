import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, startChild, temporaryFolder } from '../cluster/child.js';
import { exchange } from '../cluster/http.js';
import { THYRA } from '../cluster/thyra.js';

test('a server that has not loaded its policies is alive, but not ready', async () => {
  const silent = createServer();
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const probes = `127.0.0.1:${await freePort()}`;
  const folder = temporaryFolder('readiness');
  const kubeconfig = join(folder.path, 'kubeconfig');
  const clusters = [{ name: 'silent', cluster: { server: `https://127.0.0.1:${silent.address().port}` } }];
  const contexts = [{ name: 'silent', context: { cluster: 'silent' } }];
  writeFileSync(kubeconfig, JSON.stringify({ 'current-context': 'silent', clusters, contexts }));

  let isAsked = false;
  silent.on('connection', (socket) => {
    isAsked = true;
    socket.on('error', () => {}).resume();
  });
  const flags = ['--kubeconfig', kubeconfig, '--listen', '127.0.0.1:0', '--probe-listen', probes];
  const child = startChild(process.execPath, [THYRA, 'serve', ...flags]);
  onTestFinished(async () => {
    await child.kill();
    silent.close();
    folder.remove();
  });
  await child.until(() => isAsked);

  const answers = await Promise.all(['/livez', '/readyz'].map((path) => exchange(`http://${probes}${path}`)));
  expect(answers.map(({ status }) => status)).toEqual([200, 503]);
});
