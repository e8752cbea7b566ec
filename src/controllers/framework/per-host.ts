import type { Host } from './host.ts';

/** Makes something once for a server, however many controllers ask for it. */
export function perHost<T>(make: (host: Host) => T): (host: Host) => T {
  const made = new WeakMap<Host, T>();
  return (host) => {
    if (!made.has(host)) made.set(host, make(host));
    return made.get(host) as T;
  };
}
