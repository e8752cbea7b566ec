import type { OutboundClient } from '../cluster/outbound.ts';
import type { Ports } from '../runtime/ports.ts';
import { addressesOf } from './host-addresses.ts';
import type { TrustFlags } from './image-flags.ts';
import { imagePorts, offlineImagePorts } from './image-ports.ts';

/** The HTTP library takes longer to load than most runs take, so it is loaded by the first call. */
export function lazyOutbound(options: ConstructorParameters<typeof OutboundClient>[0]): () => Promise<OutboundClient> {
  let client: Promise<OutboundClient> | undefined;
  return () => (client ??= import('../cluster/outbound.ts').then((module) => new module.OutboundClient(options)));
}

/** What a command may reach beyond its files: the services that policies call, and with `--registry`, registries. */
export async function outsidePorts(
  flags: TrustFlags & { registry?: boolean },
  getResource?: Ports['getResource'],
): Promise<Pick<Ports, 'http' | 'images' | 'addressesOf'>> {
  const outbound = lazyOutbound({});
  const images = await (flags.registry ? imagePorts(flags, { outbound, getResource }) : offlineImagePorts(flags));
  return { http: async (call) => (await outbound()).call(call), images, addressesOf };
}
