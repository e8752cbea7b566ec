import type { ApiClient } from '../../cluster/api-client.ts';
import { mayDo } from '../../cluster/self-access.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { Json } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { Host } from './host.ts';
import { ownUser } from './own-writes.ts';

/** Some rights that a policy needs. What is left out means all. */
export interface Need {
  readonly type: ApiResource;
  readonly verbs: readonly string[];
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** A field of a policy, unless it is known only at run time. */
export function literal(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value && !value.includes('{{') && !hasWildcard(value) ? value : undefined;
}

/** The type that a classic rule names, as `Kind` or `Kind/subresource`, where it is written out and is served. */
export function namedType(
  host: Host,
  apiVersion: Json | undefined,
  kind: Json | undefined,
): Pick<Need, 'type' | 'subresource'>[] {
  const [name, subresource] = literal(kind)?.split('/') ?? [];
  const written = literal(apiVersion);
  if (!name || (apiVersion && !written)) return [];
  const type = host.cluster.discovery.current.findKind({ ...(written ? parseApiVersion(written) : {}), kind: name });
  return type ? [{ type, subresource }] : [];
}

/** A sentence for each need that is not met, with the RBAC rule that would meet it. */
export async function missingRights(host: Host, needs: readonly Need[], as?: string): Promise<string[]> {
  const api = as ? host.cluster.api.impersonating(as) : host.cluster.api;
  const user = as ?? (await ownUser(host)) ?? 'the server';
  const sentences = await Promise.all(
    needs.map(async (need) => {
      const allowed = await Promise.all(need.verbs.map((verb) => isAllowed(api, need, verb)));
      const verbs = need.verbs.filter((_, at) => !allowed[at]);
      return verbs.length > 0 ? [describe(user, { ...need, verbs })] : [];
    }),
  );
  return [...new Set(sentences.flat())];
}

function isAllowed(api: ApiClient, { type, subresource = '', namespace, name }: Need, verb: string): Promise<boolean> {
  return mayDo(api, {
    verb,
    group: type.group,
    resource: type.resource,
    subresource,
    namespace: (type.namespaced && namespace) || '',
    name: name ?? '',
  });
}

function describe(user: string, { type, verbs, subresource, namespace }: Need): string {
  const suffix = subresource ? `/${subresource}` : '';
  const kind = [type.group, type.version, type.kind].filter(Boolean).join('/');
  const place = type.namespaced && namespace ? ` in namespace ${namespace}` : '';
  const rule = `{apiGroups: ["${type.group}"], resources: [${type.resource}${suffix}], verbs: [${verbs.join(', ')}]}`;
  return `${user} requires permissions ${verbs.join(',')} for resource ${kind}${suffix}${place}; grant it the rule ${rule}`;
}
