import { OutboundGuard } from '../cluster/outbound-guard.ts';
import type { Ports } from '../runtime/ports.ts';
import { outsidePorts, type OutsidePorts } from '../io/outside-ports.ts';
import type { ServeOptions } from './options.ts';

/** What the server's flags let policies reach beyond the cluster. */
export function reachOf(options: ServeOptions, getResource?: Ports['getResource']): OutsidePorts {
  const { namespace, imagePullSecrets: pullSecrets, imageCacheTtl: cacheMs } = options;
  const { httpAllow: allow, httpBlock: block, namespacedPolicyHosts = [] } = options;
  const lists = { allow, block, namespacedPolicyHosts };
  // A mistake in the lists must stop the start, and not the first call.
  void new OutboundGuard(lists);
  return outsidePorts({ ...options, registry: true }, { lists, getResource, namespace, pullSecrets, cacheMs });
}
