import type { Discovery } from '../kube/discovery.ts';
import { parseApiVersion } from '../kube/resource.ts';
import { EvaluationError } from '../values/errors.ts';
import { mayLeadElsewhere } from '../values/text/url-path.ts';
import type { ApiCall, ResourceQuery } from './ports.ts';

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
