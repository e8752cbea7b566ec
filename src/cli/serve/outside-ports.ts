import { OutboundGuard } from '../../cluster/outbound-guard.ts';
import type { Ports } from '../../runtime/ports.ts';
import { addressesOf } from '../host-addresses.ts';
import { imagePorts } from '../image-ports.ts';
import { lazyOutbound } from '../outside-ports.ts';
import type { ServeOptions } from './options.ts';

/** The ports that reach beyond the cluster. Their code is loaded when a policy first uses them. */
export async function outsidePorts(
  options: ServeOptions,
  getResource?: Ports['getResource'],
): Promise<Pick<Ports, 'http' | 'images' | 'addressesOf'>> {
  const {
    httpAllow: allow,
    httpBlock: block,
    namespace,
    imagePullSecrets: pullSecrets,
    imageCacheTtl: cacheMs,
  } = options;
  // A mistake in the lists must stop the start, and not the first call.
  void new OutboundGuard({ allow, block });
  const outbound = lazyOutbound({ allow, block });
  return {
    addressesOf,
    http: async (call) => (await outbound()).call(call),
    images: await imagePorts(options, { outbound, getResource, namespace, pullSecrets, cacheMs }),
  };
}
