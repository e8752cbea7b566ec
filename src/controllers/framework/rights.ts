// The RBAC rights that a policy's background work needs, and which of them a user lacks.
import { scanTypes } from '../../cluster/scan-types.ts';
import { mayDo } from '../../cluster/api-client.ts';
import { every } from '../../cluster/timing.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import type { Right, Work } from '../../runtime/work.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { isOnlyForNamingRules, namesKind } from '../settings/settings.ts';
import type { Host } from './host.ts';
import { ownUser } from './own-writes.ts';
import { type PolicyRule, rulesOf } from './rules.ts';
import { namespacesToList } from './walk.ts';

const RECHECK_MS = 30_000;

/** Some rights on one served type. A namespace or name that is left out means all. */
export interface Need {
  readonly type: ApiResource;
  readonly verbs: readonly string[];
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** All that a policy's background work needs: for the server's own user, and for the user that cleanup deletes as. */
export function neededRights(
  policy: Policy,
  discovery: Discovery,
  type?: Work['type'],
): { server: Need[]; cleanup: Need[] } {
  const needs = { server: [] as Need[], cleanup: [] as Need[] };
  for (const rule of policy.rules) {
    if (!rule.work || (type && rule.work.type !== type)) continue;
    const lookups = rule.reads.lookups.map(({ verb, ...lookup }) => ({ ...lookup, verbs: [verb] }));
    needs[rule.work.type === 'cleanup' ? 'cleanup' : 'server'].push(...writeNeeds(policy, rule, discovery));
    needs.server.push(...resolve(policy, lookups, discovery), ...triggerNeeds(policy, rule, discovery));
  }
  return needs;
}

/** What a rule needs in order to write or delete. */
function writeNeeds(policy: Policy, { work, targets }: Rule, discovery: Discovery): Need[] {
  if (work?.type !== 'cleanup') return resolve(policy, work?.writes ?? [], discovery);
  const { namespace } = policy;
  return scanTypes(discovery, targets)
    .filter((type) => type.verbs.includes('delete') && (type.namespaced || !namespace))
    .map((type) => ({ type, verbs: ['list', 'delete'], namespace }));
}

/**
 * The server reads a trigger to confirm its change, and lists the stored ones for a rule that covers those too. A
 * wildcard names types that the rule may never meet.
 */
function triggerNeeds(policy: Policy, rule: Rule, discovery: Discovery): Need[] {
  const { work, targets } = rule;
  if (!work || work.type === 'cleanup') return [];
  const lists = work.type === 'generate' ? work.generateExisting || work.synchronize : work.onPolicyUpdate;
  const verbs = lists ? ['get', 'list'] : ['get'];
  const named = targets.filter(({ kind, resource }) => !hasWildcard(kind) || !hasWildcard(resource));
  return scanTypes(discovery, named).flatMap((type) =>
    namespacesToList({ policy, rule }, type).map((namespace) => ({ type, verbs, namespace })),
  );
}

/** A type that is unknown until run time, or is not served, is left out. */
function resolve({ namespace }: Policy, rights: readonly Right[], discovery: Discovery): Need[] {
  return rights.flatMap(({ verbs, subresource, name, ...right }) => {
    const type = servedType(right, discovery);
    // A watch spans all namespaces, also for a namespaced policy.
    const place = verbs.includes('watch') ? undefined : (namespace ?? right.namespace);
    return type ? [{ type, verbs, subresource, name, namespace: place }] : [];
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
  if (needs.length === 0) return [];
  const api = as ? host.cluster.api.impersonating(as) : host.cluster.api;
  const user = as ?? (await ownUser(host)) ?? 'the server';
  const sentences = await Promise.all(
    [...new Map(needs.map((need) => [JSON.stringify(need), need])).values()].map(async (need) => {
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

/**
 * Has a policy with this type of work refused if the server could not write for it, and keeps a stored one from being
 * Ready while any right that it needs is missing. `as` is the user that cleanup deletes as.
 */
export function checkRights(host: Host, type: Work['type'], as?: string): void {
  host.checkPolicies(async ({ policy }) => {
    const rules = policy.rules.filter(({ work }) => work?.type === type);
    const needs = rules.flatMap((rule) => writeNeeds(policy, rule, host.cluster.discovery.current));
    const missing = await missingRights(host, needs, as);
    return rules.some(({ work }) => work?.mayPrecedeRights) ? { warnings: missing } : { errors: missing };
  });
  host.checkReadiness(async (policy) => {
    const { server, cleanup } = neededRights(policy, host.cluster.discovery.current, type);
    const watched = type === 'cleanup' ? [] : watchNeeds(host, policy, ({ rule }) => rule.work?.type === type);
    return [...(await missingRights(host, cleanup, as)), ...(await missingRights(host, [...server, ...watched]))];
  });
  // Nothing announces that a right was taken away, so the status is worked out again from time to time.
  host.whileLeader((signal) =>
    every(RECHECK_MS, signal, () => {
      for (const { policy } of rulesOf(host.policies(), type).values()) host.addStatus(policy, {});
    }),
  );
}

/** Keeps a policy from being Ready while the scan may not watch a kind of the control plane that it names. */
export function checkScanRights(host: Host, isScanned: (rule: PolicyRule) => boolean): void {
  host.checkReadiness((policy) => missingRights(host, watchNeeds(host, policy, isScanned)));
  host.whileLeader((signal) =>
    every(RECHECK_MS, signal, () => {
      for (const policy of host.policies().policies)
        if (watchNeeds(host, policy, isScanned).length > 0) host.addStatus(policy, {});
    }),
  );
}

/** Roles that were written for the default filters lack these kinds, so a rule that names one would miss what is stored. */
function watchNeeds(host: Host, policy: Policy, isChosen: (rule: PolicyRule) => boolean): Need[] {
  return policy.rules
    .filter((rule) => isChosen({ policy, rule }))
    .flatMap((rule) =>
      scanTypes(host.cluster.discovery.current, rule.targets)
        .filter((type) => namesKind(rule, type) && isOnlyForNamingRules(host.settings(), type))
        .flatMap((type) => {
          // The scan watches all namespaces, whatever its rules name.
          const places = rule.work ? namespacesToList({ policy, rule }, type) : [undefined];
          return places.map((namespace) => ({ type, verbs: ['list', 'watch'], namespace }));
        }),
    );
}
