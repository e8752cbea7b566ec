import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname } from 'node:path';
import { messageOf } from '../values/errors.ts';
import { refuse } from '../offline/input/input-error.ts';

const HOST = '127.0.0.1';

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** The page and its worker can make no request of their own. CodeMirror writes a style element and draws data: images. */
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** Serves until the process is ended. The files are read first, so no path of a request reaches the disk. */
export async function servePlayground(port: number): Promise<void> {
  const folder = new URL('playground/', import.meta.url);
  if (!existsSync(folder)) refuse('the playground is not built: run `node scripts/build-playground.js`');
  const files = new Map(readdirSync(folder).map((name) => [`/${name}`, readFileSync(new URL(name, folder))]));

  const server = createServer(({ method, url = '' }, response) => {
    const path = url.replace(/\?.*/s, '').replace(/^\/$/, '/index.html');
    const file = method === 'GET' || method === 'HEAD' ? files.get(path) : undefined;
    response.writeHead(file ? 200 : 404, {
      'content-type': (file && TYPES[extname(path)]) ?? 'text/plain; charset=utf-8',
      'content-security-policy': CONTENT_POLICY,
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-cache',
    });
    response.end(file ?? 'Not found\n');
  });
  await once(server.listen(port, HOST), 'listening').catch((error: unknown) =>
    refuse(`${messageOf(error)}\n  fix: choose another port with --port, or --port 0 for a free one`),
  );
  console.log(`http://${HOST}:${(server.address() as AddressInfo).port}/`);
  console.error('Open that address in a browser. Ctrl+C stops the server.');
}
