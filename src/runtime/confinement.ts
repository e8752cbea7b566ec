import type { Discovery } from '../kube/discovery.ts';
import { kindOf, parseApiVersion } from '../kube/resource.ts';
import { EvaluationError } from '../values/errors.ts';
import { mayLeadElsewhere } from '../values/text/url-path.ts';
import type { Outcome } from './outcome.ts';
import type { ApiCall, ResourceQuery } from './ports.ts';
import type { Right } from './work.ts';

export function confineQuery<T extends ResourceQuery>(query: T, namespace: string, discovery: Discovery): T {
  const groupVersion = query.apiVersion ? parseApiVersion(query.apiVersion) : {};
  if (discovery.findKind({ ...groupVersion, kind: query.kind })?.namespaced === false) {
    throw new EvaluationError(`a policy in namespace ${namespace} may not use the cluster-wide kind ${query.kind}`);
  }
  if (query.namespace && query.namespace !== namespace) {
    throw new EvaluationError(`a policy in namespace ${namespace} may not reach into namespace ${query.namespace}`);
  }
  return { ...query, namespace };
}

const NAMESPACED_PATH = /^\/(?:api\/[^/]+|apis\/[^/]+\/[^/]+)\/namespaces\/([^/]+)(?:\/|$)/;

/** Returns the call with the path that was checked, so that no other is sent. */
export function confineApiCall(call: ApiCall, namespace: string): ApiCall {
  const { pathname, search } = new URL(`https://api.invalid/${call.path.replace(/^\//, '')}`);
  if (NAMESPACED_PATH.exec(pathname)?.[1] !== namespace || mayLeadElsewhere(pathname)) {
    throw new EvaluationError(`a policy in namespace ${namespace} may not call ${pathname}, which lies outside it`);
  }
  return { ...call, path: pathname + search };
}

/** The author of a namespaced policy is asked only for the rights that its text states, so it may write nothing else. */
export function confineWrites(
  { generated = [], target }: Outcome,
  stated: readonly Right[],
  discovery: Discovery,
): void {
  for (const written of target ? [target.storedAs ?? target.before] : generated.map(({ resource }) => resource)) {
    const type = kindOf(written);
    const plural = discovery.findKind(type)?.resource;
    const covers = ({ apiVersion = '', group = parseApiVersion(apiVersion).group, kind, resource }: Right): boolean =>
      (!group || group === type.group) && (!kind || kind === type.kind) && (!resource || resource === plural);
    if (!stated.some(covers)) {
      throw new EvaluationError(`a namespaced policy may not write a ${type.kind}, since its text names other kinds`);
    }
  }
}
