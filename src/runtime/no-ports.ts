import { builtinDiscovery } from '../kube/builtin.ts';
import { EvaluationError } from '../values/errors.ts';
import type { Ports } from './ports.ts';

function unavailable(what: string): () => never {
  return () => {
    throw new EvaluationError(`${what} is not available here`);
  };
}

/** A world with a clock and the built-in kinds, and nothing in it. Spread it and override what you have. */
export const noPorts: Ports = {
  now: Date.now,
  random: Math.random,
  discovery: builtinDiscovery,
  customSchema: () => undefined,
  roles: () => ({ roles: [], clusterRoles: [] }),
  getResource: () => undefined,
  listResources: () => [],
  apiCall: unavailable('the Kubernetes API'),
  http: unavailable('HTTP'),
  globalContext: unavailable('the global context'),
  authorize: unavailable('the authorizer'),
  images: { data: unavailable('a registry') },
};
