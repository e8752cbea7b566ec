// Stands for the cluster's network. The API server is given it as HTTPS_PROXY, so a webhook that names a Service
// reaches a loopback port, and one that names any other host reaches nothing. Loopback URLs are never proxied.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';

/** Joins a client's socket to a loopback port. */
export function forward(client, port) {
  const upstream = connect(port, '127.0.0.1');
  for (const [from, to] of [
    [client, upstream],
    [upstream, client],
  ]) {
    from.setNoDelay().on('error', () => to.destroy());
    from.pipe(to);
  }
}

export async function startServiceProxy() {
  const ports = new Map();
  const server = createServer().on('connect', ({ url }, client) => {
    if (!ports.has(url)) return client.destroy();
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    return forward(client, ports.get(url));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    env: { HTTPS_PROXY: `http://127.0.0.1:${server.address().port}`, NO_PROXY: '', no_proxy: '' },
    route: ({ name, namespace, port = 443 }, target) => void ports.set(`${name}.${namespace}.svc:${port}`, target),
    close: () => server.close(),
  };
}
