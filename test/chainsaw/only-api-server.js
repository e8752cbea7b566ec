// Preloaded into Thyra during scenarios. Their policies name other people's hosts, and none may be contacted.
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';
import { Socket } from 'node:net';

const allowed = new URL(process.env.CHAINSAW_API_SERVER);
const refusal = (host) => Object.assign(new Error(`scenarios may not reach ${host}`), { code: 'ENETUNREACH' });

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { host, port } = typeof first === 'object' ? first : { port: first, host: second };
  if (host === allowed.hostname && String(port) === allowed.port) return connect.apply(this, args);
  this.connecting = true;
  process.nextTick(() => this.destroy(refusal(`${host}:${port}`)));
  return this;
};

const { lookup } = dns;
const { lookup: promisedLookup } = dns.promises;
dns.lookup = (host, ...rest) =>
  host === allowed.hostname ? lookup(host, ...rest) : process.nextTick(rest.at(-1), refusal(host));
dns.promises.lookup = (host, ...rest) =>
  host === allowed.hostname ? promisedLookup(host, ...rest) : Promise.reject(refusal(host));
syncBuiltinESMExports();
