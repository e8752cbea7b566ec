// Asks the API server whether the author of a namespaced policy holds every right that it may use. A name or a kind that
// a variable gives could be anything, and so takes the right on all names or kinds.
import { tolerate } from '../../cluster/api-error.ts';
import type { UserInfo } from '../../kube/admission.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import { KINDS } from '../../policy/kinds.ts';
import { usesPullSecrets } from '../../rules/hold.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { Right } from '../../runtime/work.ts';
import { groupBy } from '../../values/group-by.ts';
import { deepEqual, isObject, type Json, objectsAt } from '../../values/json.ts';
import type { AppliedPolicy, Host, Objections } from '../framework/host.ts';
import { rightsOf } from './rights.ts';

const RBAC = 'rbac.authorization.k8s.io';
const CHECKS_AT_ONCE = 16;
const MAX_CHECKS = 1000;

/** One question to the authorizer, about the policy's namespace. `*` is any group or resource. */
export type Access = { verb: string; group: string; resource: string; subresource?: string; name?: string };

const EVERYTHING: Access = { verb: '*', group: '*', resource: '*' };
/** The pull Secrets that a judged resource names could be any. */
export const ANY_SECRET: Access = { verb: 'get', group: '', resource: 'secrets' };

/** What a check has shown of a policy's author. It is kept with the approval, and recheck.ts keeps it current. */
export interface Author {
  /** This is only the name and the groups. The rest belongs to one session, and may hold a credential. */
  readonly user: UserInfo;
  /** The rights to ask about again. This is left out where a later answer would prove nothing. */
  readonly accesses?: readonly Access[] | undefined;
  /** One of those that the author no longer has. */
  readonly lost?: Access | undefined;
  /** Whether they may get any Secret. This is left out if the policy has no use for that, or they never could. */
  readonly getsSecrets?: boolean | undefined;
}

type Type = Pick<Access, 'group' | 'resource'>;

/** Gives the accesses that the author does not have. */
type Lacks = (accesses: readonly Access[]) => Promise<Access[]>;

/** Gives undefined where there is nothing to check. */
export async function checkAuthor(
  host: Host,
  { policy, previous, admission }: AppliedPolicy,
): Promise<(Objections & { author?: Author }) | undefined> {
  const { namespace } = policy;
  const { spec, metadata } = admission.object ?? {};
  // Each generation needs an approval, and the API server starts one even where a client only writes 1 as 1.0.
  const isUnchanged =
    previous?.metadata?.generation === metadata?.generation &&
    deepEqual(previous?.spec, spec) &&
    deepEqual(previous?.metadata?.annotations, metadata?.annotations);
  if (!namespace || isUnchanged) return undefined;
  const discovery = host.cluster.discovery.current;
  const rights = policy.rules.flatMap(rightsOf);
  const accesses = distinct(
    rights.flatMap((right) => (writesPolicies(right, discovery) ? EVERYTHING : accessesOf(right, discovery))),
  );
  if (accesses.length > MAX_CHECKS) return { errors: [`a namespaced policy may use at most ${MAX_CHECKS} rights`] };
  const held: Access[] = [];
  const lacks: Lacks = async (wanted) => {
    const lacking = await lackedBy(host, admission.userInfo, namespace, wanted);
    if (lacking.length === 0) held.push(...wanted);
    return lacking;
  };
  const lacking = await lacks(accesses);
  for (const right of rights)
    if (lacking.length === 0) lacking.push(...(await lacksToGrant(host, policy, right, lacks)));
  const cannot = (text: string): string => `${admission.userInfo.username} cannot ${text} in namespace ${namespace}`;
  const errors = describeAccesses(lacking).map((text) => `${cannot(text)}, and so may not write a policy that does`);
  if (errors.length > 0) return { errors };
  const author = await authorOf(host, admission.userInfo, policy, distinct(held));
  if (author.getsSecrets || !usesPullSecrets(policy)) return { author };
  const warning = `${cannot('get secrets')}, so this policy will not use a resource's imagePullSecrets. For private images, name a Secret in the policy`;
  return { author, warnings: [warning] };
}

async function authorOf(host: Host, session: UserInfo, policy: Policy, held: readonly Access[]): Promise<Author> {
  const holds = async (who: UserInfo, accesses: readonly Access[]): Promise<boolean> =>
    (await lackedBy(host, who, policy.namespace ?? '', accesses)).length === 0;
  const getsSecrets = (usesPullSecrets(policy) && (await holds(session, [ANY_SECRET]))) || undefined;
  const user = { username: session.username, groups: session.groups };
  // The API server lets this group do everything, whatever RBAC says.
  if (user.groups?.includes('system:masters')) return { user, getsSecrets };
  // An authorizer other than RBAC may go by a token's extra fields. It would deny the bare name, though nothing was lost.
  const isLasting = !(session.extra || session.uid) || (await holds(user, getsSecrets ? [...held, ANY_SECRET] : held));
  return { user, accesses: isLasting ? held : undefined, getsSecrets };
}

/** It stops asking once it has found some. */
async function lackedBy(
  { ports }: Host,
  user: UserInfo,
  namespace: string,
  wanted: readonly Access[],
): Promise<Access[]> {
  const ask = async (access: Access): Promise<boolean> =>
    (await ports.authorize({ user, resourceAttributes: { ...access, namespace } })).allowed;
  const lacking: Access[] = [];
  for (let at = 0; at < wanted.length && lacking.length === 0; at += CHECKS_AT_ONCE) {
    const some = wanted.slice(at, at + CHECKS_AT_ONCE);
    const allowed = await Promise.all(some.map(ask));
    lacking.push(...some.filter((_, index) => !allowed[index]));
  }
  return lacking;
}

/** A policy that a rule writes or mutates would be checked against the rights of the server or of the requester. */
function writesPolicies(right: Right, discovery: Discovery): boolean {
  const isPolicy = ({ group, resource }: Type): boolean =>
    KINDS.some(
      (kind) =>
        kind.role === 'policy' &&
        kind.namespaced &&
        [kind.group, '*'].includes(group) &&
        [kind.plural, '*'].includes(resource),
    );
  return right.verbs.some((verb) => verb === 'create' || verb === 'update') && typesOf(right, discovery).some(isPolicy);
}

function accessesOf(right: Right, discovery: Discovery): Access[] {
  const { verbs, subresource, name } = right;
  return typesOf(right, discovery).flatMap((type) =>
    // RBAC cannot limit `create` or `list` to a name.
    verbs.map((verb) => ({
      verb,
      ...type,
      ...(subresource && { subresource }),
      ...(name && verb !== 'create' && verb !== 'list' && { name }),
    })),
  );
}

/** The types that a right may turn out to be about. A kind that is not served yet could be any resource of its group. */
function typesOf({ apiVersion, kind, resource, group: named }: Right, discovery: Discovery): Type[] {
  const group = apiVersion ? parseApiVersion(apiVersion).group : named;
  if (resource && group !== undefined) return [{ group, resource }];
  const served = discovery.resources.filter((row) => (kind ? row.kind === kind : row.resource === resource));
  const inGroup = served.filter((row) => row.group === group);
  // A classic rule that writes `v1` alone finds its kind in any group.
  const found = inGroup.length > 0 || group ? inGroup : served;
  return found.length > 0
    ? found.map((row) => ({ group: row.group, resource: row.resource }))
    : [{ group: group || '*', resource: resource ?? '*' }];
}

/** Kubernetes lets a user grant only the rights that they hold, unless they may `bind` or `escalate`. */
async function lacksToGrant(host: Host, { namespace }: Policy, right: Right, lacks: Lacks): Promise<Access[]> {
  if (!right.verbs.includes('create') && !right.verbs.includes('update')) return [];
  const types = typesOf(right, host.cluster.discovery.current).filter(({ group }) => group === RBAC || group === '*');
  const writes = (name: string): boolean => types.some(({ resource }) => resource === name || resource === '*');
  const unless = async (permits: Access[], rules: () => Promise<Json | undefined>): Promise<Access[]> => {
    const lacking = await lacks(permits);
    const granted = lacking.length > 0 ? accessesOfRules(await rules()) : undefined;
    return granted && granted.length <= MAX_CHECKS && (await lacks(granted)).length === 0 ? [] : lacking;
  };
  const lacking: Access[] = [];
  if (writes('roles')) {
    lacking.push(
      ...(await unless([{ verb: 'escalate', group: RBAC, resource: 'roles' }], async () => right.grants?.rules)),
    );
  }
  if (writes('rolebindings')) {
    const { kind, name } = isObject(right.grants?.roleRef) ? right.grants.roleRef : {};
    const resource = kind === 'Role' ? 'roles' : 'clusterroles';
    const bind = { verb: 'bind', group: RBAC, resource };
    if (typeof name !== 'string' || !name)
      return [...lacking, ...(await lacks([bind, { ...bind, resource: 'roles' }]))];
    const address = { group: RBAC, version: 'v1', resource, namespace: kind === 'Role' ? namespace : undefined, name };
    lacking.push(
      ...(await unless([{ ...bind, name }], async () => (await tolerate(host.cluster.api.get(address), 403))?.rules)),
    );
  }
  return lacking;
}

function accessesOfRules(rules: Json | undefined): Access[] | undefined {
  if (!Array.isArray(rules)) return undefined;
  const texts = (list: Json | undefined): string[] => (Array.isArray(list) ? list.map(String) : []);
  const accesses: Access[] = [];
  for (const { verbs, apiGroups, resources, resourceNames } of objectsAt(rules)) {
    const names = texts(resourceNames).length > 0 ? texts(resourceNames) : [''];
    if (
      texts(verbs).length * texts(apiGroups).length * texts(resources).length * names.length >
      MAX_CHECKS - accesses.length
    )
      return undefined;
    for (const [resource = '', subresource = ''] of texts(resources).map((path) => path.split('/'))) {
      for (const group of texts(apiGroups)) {
        accesses.push(
          ...texts(verbs).flatMap((verb) => names.map((name) => ({ verb, group, resource, subresource, name }))),
        );
      }
    }
  }
  return accesses;
}

/** Gives a phrase for each object, such as `get, update resourcequotas "cap"`. */
export function describeAccesses(accesses: readonly Access[]): string[] {
  return Array.from(groupBy(distinct(accesses), describeObject), ([object, each]) => {
    const verbs = each.map(({ verb }) => (verb === '*' ? 'do everything to' : verb));
    return `${verbs.join(', ')} ${object}`;
  });
}

function describeObject({ group, resource, subresource, name }: Access): string {
  if (resource === '*') return group === '*' ? 'resources of every kind' : `resources of every kind in ${group}`;
  return `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}${name ? ` "${name}"` : ''}`;
}

function distinct(accesses: readonly Access[]): Access[] {
  return [...new Map(accesses.map((access) => [JSON.stringify(access), access])).values()];
}
