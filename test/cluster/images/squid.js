// Debian's Squid on loopback. It forwards only to 127.0.0.2, and tunnels only to the ports that it is given.
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, startChild, temporaryFolder } from '../child.js';
import { program } from '../programs.js';

/** Thyra never sends 127.0.0.1 through a proxy, so the servers behind Squid listen here. */
export async function listenBehindProxy(server) {
  await once(server.listen(0, '127.0.0.2').unref(), 'listening');
  return server.address().port;
}

export async function startSquid(tlsPort) {
  const folder = temporaryFolder('squid');
  // Started by root, Squid writes its log as another user.
  chmodSync(folder.path, 0o777);
  const [config, log] = ['squid.conf', 'access.log'].map((name) => join(folder.path, name));
  const address = `127.0.0.1:${await freePort()}`;
  const lines = `http_port ${address}
    acl tls port ${tlsPort}
    acl behind dst -n 127.0.0.2/32
    http_access deny CONNECT !tls
    http_access allow behind
    http_access deny all
    logformat short %rm %ru %>Hs
    access_log stdio:${log} short
    cache deny all
    cache_log /dev/null
    pid_filename none
    netdb_filename none
    pinger_enable off
    shutdown_lifetime 0 seconds
    visible_hostname localhost
    max_filedescriptors 1024`;
  writeFileSync(config, lines.replaceAll(/^ +/gm, ''));
  const child = startChild(program('squid'), ['-N', '-d', '1', '-n', `thyra${process.pid}`, '-f', config]);
  await child.until(() => {
    if (!child.log().includes('Accepting HTTP')) throw new Error('Squid is not listening yet');
  });
  return {
    address,
    log: () => readFileSync(log, 'utf8'),
    // A Squid that is killed outright leaves its shared memory behind.
    stop: () => child.kill('SIGTERM').then(folder.remove),
  };
}
