import type { OutboundClient } from '../cluster/outbound.ts';
import { noPorts } from '../runtime/no-ports.ts';
import type { Ports } from '../runtime/ports.ts';

let client: Promise<OutboundClient> | undefined;

// The HTTP library takes longer to load than most runs take.
function outbound(): Promise<OutboundClient> {
  return (client ??= import('../cluster/outbound.ts').then(({ OutboundClient }) => new OutboundClient({})));
}

/** What a command may reach beyond its files: the services that policies call, and with `--registry`, registries. */
export async function outsidePorts(_flags: { registry?: boolean }): Promise<Pick<Ports, 'http' | 'images'>> {
  return { http: async (call) => (await outbound()).call(call), images: noPorts.images };
}
