import type { OutboundClient } from '../cluster/outbound.ts';
import type { Ports } from '../runtime/ports.ts';
import type { TrustFlags } from './image-flags.ts';
import { imagePorts, offlineImagePorts } from './image-ports.ts';

let client: Promise<OutboundClient> | undefined;

// The HTTP library takes longer to load than most runs take.
function outbound(): Promise<OutboundClient> {
  return (client ??= import('../cluster/outbound.ts').then(({ OutboundClient }) => new OutboundClient({})));
}

/** What a command may reach beyond its files: the services that policies call, and with `--registry`, registries. */
export async function outsidePorts(
  flags: TrustFlags & { registry?: boolean },
  getResource?: Ports['getResource'],
): Promise<Pick<Ports, 'http' | 'images'>> {
  const images = await (flags.registry ? imagePorts(flags, { outbound, getResource }) : offlineImagePorts(flags));
  return { http: async (call) => (await outbound()).call(call), images };
}
