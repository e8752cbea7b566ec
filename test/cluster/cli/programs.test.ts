import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { noLatest, pod, policy, THYRA, workspace } from '../../cli/workspace.ts';

const files = {
  'p.yaml': policy('pinned', noLatest()),
  'r.yaml': [pod('good', 'a:1'), pod('bad', '<img src=x></script>:latest')],
};

test('policies come from a Git repository, and resources from a URL', async () => {
  const { path, read } = workspace({ 'team/rules/pods/p.yaml': files['p.yaml'], 'r.yaml': files['r.yaml'] });
  for (const line of ['init -q -b next', 'add .', '-c user.name=a -c user.email=a@example.test commit -q -m a']) {
    execFileSync('git', line.split(' '), { cwd: path('team/rules') });
  }
  const server = createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url, 'http://localhost');
    if (pathname === '/r.yaml') return response.end(read('r.yaml'));
    if (request.headers.authorization !== `Basic ${btoa('me:secret')}`) return response.writeHead(403).end();
    const env = {
      ...process.env,
      GIT_PROJECT_ROOT: path('.'),
      GIT_HTTP_EXPORT_ALL: '1',
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
    };
    const output = execFileSync('git', ['http-backend'], { env, input: Buffer.concat(await request.toArray()) });
    response.setHeader('content-type', /^Content-Type: (.*)/m.exec(String(output))[1]);
    response.end(output.subarray(output.indexOf('\r\n\r\n') + 4));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const apply = (more) =>
    promisify(execFile)(process.execPath, [
      THYRA,
      'apply',
      `${url}/team/rules/pods`,
      '-b',
      'next',
      '-r',
      `${url}/r.yaml`,
      ...more,
    ]).catch((error) => error);
  expect(await apply(['--username', 'me', '--password', 'secret'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('pass: 1, fail: 1'),
  });
  expect(await apply([])).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot clone') });
});
