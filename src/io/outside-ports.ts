// This folder is where the portable engine meets the machine. `files/` reads and writes files, and the other modules
// build the ports through which a policy reaches HTTP services and registries.
import { lookup } from 'node:dns/promises';
import type { OutboundClient } from '../cluster/outbound.ts';
import type { Ports } from '../runtime/ports.ts';
import { once } from '../values/once.ts';
import { imagePorts, offlineImagePorts, type ImageHost, type TrustFlags } from './image-ports.ts';

export type OutsidePorts = Pick<Ports, 'http' | 'images' | 'addressesOf'>;

type Host = Omit<ImageHost, 'outbound'> & { readonly lists?: ConstructorParameters<typeof OutboundClient>[0] };

/** Lets policies reach the services that they call and, with `registry`, registries. */
export function outsidePorts(
  flags: TrustFlags & { registry?: boolean },
  { lists = {}, ...host }: Host = {},
): OutsidePorts {
  // The HTTP library takes longer to load than most runs take, so it is loaded by the first call.
  const outbound = once(() => import('../cluster/outbound.ts').then((module) => new module.OutboundClient(lists)));
  return {
    http: async (call) => (await outbound()).call(call),
    images: flags.registry ? imagePorts(flags, { ...host, outbound }) : offlineImagePorts(flags),
    addressesOf: async (name) => (await lookup(name, { all: true })).map(({ address }) => address),
  };
}
