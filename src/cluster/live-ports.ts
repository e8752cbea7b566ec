import type { Resource } from '../kube/resource.ts';
import { compileSelector, type LabelSelector } from '../kube/selector.ts';
import type { AccessQuery, AccessReply, Ports, ResourceQuery } from '../runtime/ports.ts';
import type { JsonObject } from '../values/json.ts';
import { hasWildcard } from '../values/text/wildcard.ts';
import type { Cluster } from './cluster.ts';
import { CustomSchemas } from './custom-schemas.ts';
import { formatSelector } from './paths.ts';
import { ResourceReader } from './resource-reader.ts';
import { RoleBindings } from './role-bindings.ts';

const MAX_API_CALL_BYTES = 16 << 20;
const MAX_API_CALL_MS = 10_000;
const MAX_LISTED = 10_000;
const ACCESS_REVIEWS = { group: 'authorization.k8s.io', version: 'v1', resource: 'subjectaccessreviews' };

/** Ports over a cluster. The host supplies those that are not about the Kubernetes API. */
export function livePorts(
  cluster: Cluster,
  others: Pick<Ports, 'http' | 'images' | 'globalContext' | 'addressesOf'>,
): Ports {
  const reader = new ResourceReader(cluster);
  const bindings = new RoleBindings(cluster);
  const schemas = new CustomSchemas(cluster);
  return {
    http: others.http,
    images: others.images,
    addressesOf: others.addressesOf,
    globalContext: others.globalContext,
    now: Date.now,
    random: Math.random,
    discovery: () => cluster.discovery.current,
    customSchema: (kind) => schemas.get(kind),
    roles: (user) => bindings.rolesOf(user),
    getResource: (ref) => reader.get(ref),
    listResources: (query) => listResources(cluster, query),
    apiCall: ({ method, path, body }) =>
      cluster.api.call(method, escapePath(path), {
        body: method === 'POST' ? body : undefined,
        maxBytes: MAX_API_CALL_BYTES,
        signal: AbortSignal.timeout(MAX_API_CALL_MS),
      }),
    authorize: (query) => authorize(cluster, query),
  };
}

// Policies write selectors with plain spaces.
function escapePath(path: string): string {
  const { pathname, search } = new URL(`https://api.invalid/${path.replace(/^\//, '')}`);
  return pathname + search;
}

async function listResources(cluster: Cluster, query: ResourceQuery): Promise<Resource[]> {
  const address = await cluster.locate(query);
  const labelSelector = formatSelector(withoutWildcards(query.selector));
  const matches = compileSelector(query.selector);
  const found = await cluster.api.list({ ...address, labelSelector }, MAX_LISTED);
  return found.filter((resource) => matches(resource.metadata?.labels));
}

// The API server knows no wildcards, so those entries are matched here alone.
function withoutWildcards(selector: LabelSelector | undefined): LabelSelector {
  const plain = Object.entries(selector?.matchLabels ?? {}).filter(([key, value]) => !hasWildcard(key + value));
  return { ...selector, matchLabels: Object.fromEntries(plain) };
}

async function authorize({ api }: Cluster, { user, ...attributes }: AccessQuery): Promise<AccessReply> {
  const { username, ...identity } = user;
  const spec = { ...attributes, ...identity, user: username ?? '' } as JsonObject;
  const review = await api.create(ACCESS_REVIEWS, { spec });
  const { allowed, reason, evaluationError } = review.status as AccessReply & { evaluationError?: string };
  return { allowed, reason, error: evaluationError };
}
