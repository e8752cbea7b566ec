// How one replica reaches the others without the API server: over HTTPS, at the port where they take reviews.
import { get } from 'node:https';
import { networkInterfaces } from 'node:os';
import { checkServerIdentity } from 'node:tls';
import type { Peers } from '../controllers/replicas/replicas.ts';
import type { Registration } from '../controllers/webhooks/configurations.ts';
import { CONTACT_AGE_HEADER } from './webhook/server.ts';

const TIMEOUT_MILLISECONDS = 2000;

/** `listening` is the URL of this replica's listener, and `authorities` gives the bundle that vouches for replicas. */
export function peersOf(
  registration: Omit<Registration, 'shadow'>,
  listening: string,
  authorities: () => string,
): Peers {
  const { name, namespace, servicePort, webhookUrl } = registration;
  const service = webhookUrl ?? `https://${name}-svc.${namespace}.svc:${servicePort}`;
  const serviceHost = new URL(service).hostname.replace(/^\[|\]$/g, '');
  const askContactAge: Peers['askContactAge'] = (url) =>
    new Promise<number | undefined>((resolve) => {
      const options = {
        agent: false,
        ca: authorities(),
        allowPartialTrustChain: true,
        // Every replica has the certificate of the Service, whichever address it is reached at.
        checkServerIdentity: (_: string, certificate: Parameters<typeof checkServerIdentity>[1]) =>
          checkServerIdentity(serviceHost, certificate),
        signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS),
      };
      get(`${url}/readyz`, options, (response) => {
        const seconds = Number(response.resume().headers[CONTACT_AGE_HEADER]);
        resolve(response.statusCode === 200 && seconds >= 0 ? seconds * 1000 : undefined);
      }).on('error', () => resolve(undefined));
    }).catch(() => undefined);
  return { own: reachable(listening), service, askContactAge };
}

/** A listener on every address is reached at the host's own, which in a Pod is the Pod's. */
function reachable(listening: string): string {
  const url = new URL(listening);
  const own = Object.values(networkInterfaces())
    .flat()
    .find((each) => each && !each.internal && !each.scopeid);
  if (own && ['0.0.0.0', '[::]'].includes(url.hostname)) {
    url.hostname = own.family === 'IPv6' ? `[${own.address}]` : own.address;
  }
  return url.origin;
}
