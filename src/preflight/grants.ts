// Works out what an account may do from the cluster's RBAC objects. Thyra's accounts do not exist before it is
// installed, so the API server cannot be asked.
import type { Need } from '../controllers/framework/rights.ts';
import { clusterRights, generateRights, namespaceRights } from '../install/rights.ts';
import type { Resource } from '../kube/resource.ts';
import { objectAt, objectsAt, type Json, type JsonObject } from '../values/json.ts';
import type { Inspection } from './inspection.ts';

/** An RBAC rule, and the namespace to which its binding confines it. */
export interface Grant {
  readonly rule: JsonObject;
  readonly namespace?: string | undefined;
}

export interface Grants {
  readonly server: Grant[];
  readonly cleanup: Grant[];
  /** Gives what one of Kyverno's controllers, such as `reports`, may do now. */
  ofKyverno(controller: string): Grant[];
}

const RBAC = { group: 'rbac.authorization.k8s.io', version: 'v1' };
const everywhere = (rules: JsonObject[]): Grant[] => rules.map((rule) => ({ rule }));

/** What Thyra's two accounts will hold once Kyverno's chart has gone. */
export async function readGrants({ cluster, kyverno: { namespace }, values }: Inspection): Promise<Grants> {
  const list = async (...types: string[]): Promise<Resource[]> =>
    (await Promise.all(types.map((resource) => cluster.api.list({ ...RBAC, resource })))).flat();
  const [roles, bindings] = await Promise.all([
    list('clusterroles', 'roles'),
    list('clusterrolebindings', 'rolebindings'),
  ]);
  const rulesByRole = new Map(
    roles.map((role) => [`${role.metadata?.namespace ?? ''}/${role.metadata?.name}`, objectsAt(role, 'rules')]),
  );
  const rulesOf = (name: Json | undefined, home = ''): JsonObject[] => rulesByRole.get(`${home}/${String(name)}`) ?? [];

  const boundTo = (account: RegExp, among = bindings): Grant[] =>
    among.flatMap((binding) => {
      const home = binding.metadata?.namespace;
      if (!objectsAt(binding, 'subjects').some((subject) => isAccount(subject, account, namespace, home))) return [];
      const { kind, name } = objectAt(binding, 'roleRef');
      return rulesOf(name, kind === 'Role' ? home : '').map((rule) => ({ rule, namespace: home }));
    });
  const aggregated = (...controllers: string[]): JsonObject[] =>
    roles
      .filter(
        (role) =>
          !role.metadata?.namespace && !isKyvernos(role) && controllers.some((each) => isLabelledFor(role, each)),
      )
      .flatMap((role) => objectsAt(role, 'rules'));
  // The bindings of an installed Thyra lead to Kyverno's own roles too, for as long as those exist.
  const lasting = bindings.filter(({ metadata }) => metadata?.labels?.['app.kubernetes.io/name'] !== 'thyra');

  const installation = { name: 'thyra', namespace, image: '', replicas: 1, shadow: false };
  const rbac = objectAt(values, 'rbac');
  const named = [...(rbac.view === false ? [] : ['view']), ...((rbac.clusterRoles ?? []) as string[])];
  return {
    server: [
      ...everywhere([...clusterRights(installation), ...generateRights(), ...objectsAt(rbac, 'extraRules')]),
      ...everywhere([...named.flatMap((name) => rulesOf(name)), ...aggregated('admission', 'background', 'reports')]),
      ...namespaceRights(installation).map((rule) => ({ rule, namespace })),
      ...boundTo(/^thyra$/, lasting),
    ],
    cleanup: [
      ...everywhere([...objectsAt(rbac, 'cleanupRules'), ...aggregated('cleanup')]),
      ...boundTo(/^thyra-cleanup-controller$/, lasting),
    ],
    ofKyverno: (controller) => boundTo(new RegExp(`^(?!thyra-).*-${controller}-controller$`)),
  };
}

function isAccount(subject: JsonObject, account: RegExp, namespace: string, home: string | undefined): boolean {
  const name = String(subject.name);
  const prefix = `system:serviceaccount:${namespace}:`;
  if (subject.kind === 'ServiceAccount') return (subject.namespace ?? home) === namespace && account.test(name);
  if (subject.kind === 'User') return name.startsWith(prefix) && account.test(name.slice(prefix.length));
  return ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`].includes(name);
}

/** The roles of Kyverno's chart are named like `kyverno:background-controller:additional`. */
function isKyvernos({ metadata }: Resource): boolean {
  const release = metadata?.labels?.['app.kubernetes.io/part-of'];
  return (
    /:\w+-controller(?::core|:additional)?$/.test(metadata?.name ?? '') &&
    metadata?.name?.startsWith(`${release}:`) === true
  );
}

function isLabelledFor({ metadata }: Resource, controller: string): boolean {
  const labels = metadata?.labels ?? {};
  const [component, ...release] = ['component', 'instance', 'part-of'].map((key) => labels[`app.kubernetes.io/${key}`]);
  const hasOlderLabels = component === `${controller}-controller` && release.every((name) => name === 'kyverno');
  return hasOlderLabels || labels[`rbac.kyverno.io/aggregate-to-${controller}-controller`] === 'true';
}

/** The verbs of a need that no grant covers. */
export function unmetVerbs(grants: readonly Grant[], { type, verbs, subresource, namespace, name }: Need): string[] {
  const lists = (list: Json | undefined, ...any: string[]): boolean =>
    Array.isArray(list) && [...any, '*'].some((item) => list.includes(item));
  const resources = subresource ? [`${type.resource}/${subresource}`, `*/${subresource}`] : [type.resource];
  const fitting = grants.filter(
    ({ rule, namespace: confined }) =>
      (!confined || (type.namespaced && confined === namespace)) &&
      lists(rule.apiGroups, type.group) &&
      lists(rule.resources, ...resources),
  );
  // RBAC cannot limit `create` to a name.
  const covers = ({ rule: { verbs: allowed, resourceNames } }: Grant, verb: string): boolean =>
    lists(allowed, verb) &&
    (!Array.isArray(resourceNames) ||
      resourceNames.length === 0 ||
      (verb !== 'create' && resourceNames.includes(name ?? '')));
  return verbs.filter((verb) => !fitting.some((grant) => covers(grant, verb)));
}
