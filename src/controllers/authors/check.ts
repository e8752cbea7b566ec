// Asks the API server whether the author of a namespaced policy holds every right that it may use. A name or a kind that
// a variable gives could be anything, and so takes the right on all names or kinds.
import { tolerate } from '../../cluster/api-error.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import { KINDS } from '../../policy/kinds.ts';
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
type Access = { verb: string; group: string; resource: string; subresource?: string; name?: string };

const EVERYTHING: Access = { verb: '*', group: '*', resource: '*' };

type Type = Pick<Access, 'group' | 'resource'>;

/** Gives the accesses that the author does not have. */
type Lacks = (accesses: readonly Access[]) => Promise<Access[]>;

/** Gives undefined where there is nothing to check. */
export async function checkAuthor(
  host: Host,
  { policy, previous, admission }: AppliedPolicy,
): Promise<Objections | undefined> {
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
  const lacks: Lacks = async (wanted) => {
    const lacking: Access[] = [];
    for (let at = 0; at < wanted.length && lacking.length === 0; at += CHECKS_AT_ONCE) {
      const some = wanted.slice(at, at + CHECKS_AT_ONCE);
      const ask = async (access: Access): Promise<boolean> =>
        (await host.ports.authorize({ user: admission.userInfo, resourceAttributes: { ...access, namespace } }))
          .allowed;
      const allowed = await Promise.all(some.map(ask));
      lacking.push(...some.filter((_, index) => !allowed[index]));
    }
    return lacking;
  };
  const lacking = await lacks(accesses);
  for (const right of rights)
    if (lacking.length === 0) lacking.push(...(await lacksToGrant(host, policy, right, lacks)));
  const byObject = groupBy(distinct(lacking), describeObject);
  const errors = Array.from(byObject, ([object, each]) => {
    const verbs = each.map(({ verb }) => (verb === '*' ? 'do everything to' : verb)).join(', ');
    return `${admission.userInfo.username} cannot ${verbs} ${object} in namespace ${namespace}, and so may not write a policy that does`;
  });
  return { errors };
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

function describeObject({ group, resource, subresource, name }: Access): string {
  if (resource === '*') return group === '*' ? 'resources of every kind' : `resources of every kind in ${group}`;
  return `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}${name ? ` "${name}"` : ''}`;
}

function distinct(accesses: readonly Access[]): Access[] {
  return [...new Map(accesses.map((access) => [JSON.stringify(access), access])).values()];
}
