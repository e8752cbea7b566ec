// The RBAC rights that a policy's background work needs, and which of them a user lacks.
import { scanTypes } from '../../cluster/scan-types.ts';
import { mayDo } from '../../cluster/self-access.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import type { Right } from '../../runtime/work.ts';
import type { Host } from './host.ts';
import { ownUser } from './own-writes.ts';

/** Some rights on one served type. A namespace or name that is left out means all. */
export interface Need {
  readonly type: ApiResource;
  readonly verbs: readonly string[];
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** What a rule needs in order to write or delete. A type that is unknown until run time, or not served, is left out. */
export function writeNeeds({ namespace }: Policy, { work, targets }: Rule, discovery: Discovery): Need[] {
  if (work?.type === 'cleanup') {
    return scanTypes(discovery, targets)
      .filter((type) => type.verbs.includes('delete') && (type.namespaced || !namespace))
      .map((type) => ({ type, verbs: ['list', 'delete'], namespace }));
  }
  return (work?.writes ?? []).flatMap((right) => {
    const type = servedType(right, discovery);
    // A watch spans all namespaces, also for a namespaced policy.
    const place = right.verbs.includes('watch') ? undefined : (namespace ?? right.namespace);
    return type ? [{ ...right, type, namespace: place }] : [];
  });
}

export function servedType(right: Omit<Right, 'verbs'>, discovery: Discovery): ApiResource | undefined {
  const { apiVersion, group, kind, resource } = right;
  const within = apiVersion ? parseApiVersion(apiVersion) : { group };
  if (kind) return discovery.findKind({ ...within, kind });
  return resource ? discovery.findResource({ ...within, resource }) : undefined;
}

/** A sentence for each need that the server, or the user `as`, does not meet, with the RBAC rule that would meet it. */
export async function missingRights(host: Host, needs: readonly Need[], as?: string): Promise<string[]> {
  const api = as ? host.cluster.api.impersonating(as) : host.cluster.api;
  const user = as ?? (await ownUser(host)) ?? 'the server';
  const sentences = await Promise.all(
    needs.map(async (need) => {
      const allowed = await Promise.all(need.verbs.map((verb) => mayDo(api, attributesOf(need, verb))));
      const verbs = need.verbs.filter((_, at) => !allowed[at]);
      return verbs.length > 0 ? [describe(user, { ...need, verbs })] : [];
    }),
  );
  return [...new Set(sentences.flat())];
}

function attributesOf({ type, subresource = '', namespace, name = '' }: Need, verb: string): Record<string, string> {
  const { group, resource } = type;
  return { verb, group, resource, subresource, namespace: (type.namespaced && namespace) || '', name };
}

function describe(user: string, { type, verbs, subresource, namespace }: Need): string {
  const suffix = subresource ? `/${subresource}` : '';
  const kind = [type.group, type.version, type.kind].filter(Boolean).join('/');
  const place = type.namespaced && namespace ? ` in namespace ${namespace}` : '';
  const rule = `{apiGroups: ["${type.group}"], resources: [${type.resource}${suffix}], verbs: [${verbs.join(', ')}]}`;
  return `${user} requires permissions ${verbs.join(',')} for resource ${kind}${suffix}${place}; grant it the rule ${rule}`;
}

/** The rights that a policy which is being applied lacks for one type of work. */
export function missingToWrite(host: Host, policy: Policy, phase: Rule['phase'], as?: string): Promise<string[]> {
  const rules = policy.rules.filter((rule) => rule.phase === phase);
  const needs = rules.flatMap((rule) => writeNeeds(policy, rule, host.cluster.discovery.current));
  return missingRights(host, needs, as);
}
