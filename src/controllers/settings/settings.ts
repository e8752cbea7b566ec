// The server's settings come from a ConfigMap with Kyverno's keys, which watch.ts follows. Most of them keep some
// requests away from all policies, such as `resourceFilters: '[*,kube-system,*]'`.
import { parentKind } from '../../engine/request-scope.ts';
import type { AdmissionRequest, UserInfo } from '../../kube/admission.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { GroupVersionKind } from '../../kube/resource.ts';
import { compileSelector, type LabelSelector } from '../../kube/selector.ts';
import { andThen, type Awaitable, type Ports } from '../../runtime/ports.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import type { Policy, Rule, Target } from '../../runtime/rule.ts';
import { messageOf } from '../../values/errors.ts';
import { parseJson } from '../../values/json/text.ts';
import { isObject } from '../../values/json.ts';
import { compileExclusions, splitList, type ExclusionKey } from './exclusions.ts';
import { compileResourceFilters } from './resource-filters.ts';

export type MatchCondition = { name: string; expression: string };

export type Selectors = { namespaceSelector?: LabelSelector; objectSelector?: LabelSelector };

/** What Kyverno's ConfigMap says. */
export interface ClusterSettings {
  /** The text of each key. Native policies translate it into CEL. */
  readonly written: Data;
  filtersResource(kind: GroupVersionKind, subresource: string, namespace: string, name: string): boolean;
  /** Says the same of the filters that hold even for a rule which names the kind. Filters that are given all do. */
  filtersFirmly: ClusterSettings['filtersResource'];
  excludesUser(user: UserInfo, ports: Ports): Awaitable<boolean>;
  /** Says the same of the exclusions that are given, and so not of the default one of nodes. */
  excludesUserFirmly: ClusterSettings['excludesUser'];
  readonly defaultRegistry: string;
  readonly spellDefaultRegistry: boolean;
  readonly successEvents: boolean;
  /** An empty list means every action. */
  readonly successEventActions: readonly string[];
  readonly webhookSelectors: Selectors;
  readonly webhookAnnotations: Record<string, string>;
  readonly webhookLabels: Record<string, string>;
  readonly matchConditions: MatchCondition[];
}

type Data = Record<
  | ExclusionKey
  | 'resourceFilters'
  | 'defaultRegistry'
  | 'enableDefaultRegistryMutation'
  | 'generateSuccessEvents'
  | 'successEventActions'
  | 'webhooks'
  | 'webhookAnnotations'
  | 'webhookLabels'
  | 'matchConditions',
  string
>;

/** This server and the cluster's own parts write these in order to run, so a rule on them could lock them out or loop. */
const OWN_KINDS = ['Event', 'Lease', 'TokenReview', 'SubjectAccessReview', 'SelfSubjectAccessReview'];
/** These are kept from wildcards and autogen, and from every verdict and mutation if the control plane writes them. */
const CONTROL_PLANE_KINDS = [
  'Binding',
  'Pod/binding',
  ...['Node', 'APIService', 'ReplicaSet'].flatMap((kind) => [kind, `${kind}/?*`]),
];
/** The scheduler is not among these, since a rule about bindings is meant for its requests. */
export const CONTROL_PLANE_USER =
  /^system:(?:apiserver$|(?:kube|cloud)-controller-manager$|serviceaccount:kube-system:)/;

function filtersOf(namespace: string, kinds: readonly string[]): string {
  return [
    ...[namespace, 'kube-system', 'kube-public', 'kube-node-lease'].map((name) => `[*/*,${name},*]`),
    ...kinds.map((kind) => `[${kind},*,*]`),
  ].join(' ');
}

/** These are the defaults of Kyverno's chart, with a filter on Leases added. */
export function defaultSettings(namespace: string): Data {
  const outside = (name: string): object => ({ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [name] });
  return {
    resourceFilters: filtersOf(namespace, [...OWN_KINDS, ...CONTROL_PLANE_KINDS]),
    excludeGroups: 'system:nodes',
    excludeUsernames: '',
    excludeRoles: '',
    excludeClusterRoles: '',
    defaultRegistry: 'docker.io',
    enableDefaultRegistryMutation: 'true',
    generateSuccessEvents: 'false',
    successEventActions: '',
    webhooks: JSON.stringify({ namespaceSelector: { matchExpressions: ['kube-system', namespace].map(outside) } }),
    webhookAnnotations: '{"admissions.enforcer/disabled":"true"}',
    webhookLabels: '{}',
    matchConditions: '[]',
  };
}

/** Throws, naming the key, where a value cannot be used. */
export function parseSettings(given: Partial<Data>, namespace: string): ClusterSettings {
  const data = { ...defaultSettings(namespace), ...given };
  const read = <T>(key: keyof Data, parse: (text: string) => T): T => {
    try {
      return parse(data[key].trim());
    } catch (error) {
      throw new Error(`${key}: ${messageOf(error)}`);
    }
  };
  return {
    written: data,
    filtersResource: read('resourceFilters', compileResourceFilters),
    filtersFirmly: compileResourceFilters(given.resourceFilters ?? filtersOf(namespace, OWN_KINDS)),
    excludesUser: compileExclusions(data),
    excludesUserFirmly: compileExclusions({ ...data, excludeGroups: given.excludeGroups ?? '' }),
    defaultRegistry: read('defaultRegistry', (text) => text || 'docker.io'),
    spellDefaultRegistry: read('enableDefaultRegistryMutation', parseFlag),
    successEvents: read('generateSuccessEvents', parseFlag),
    successEventActions: read('successEventActions', splitList),
    webhookSelectors: read('webhooks', parseSelectors),
    webhookAnnotations: read('webhookAnnotations', parseTextMap),
    webhookLabels: read('webhookLabels', parseTextMap),
    matchConditions: read('matchConditions', parseConditions),
  };
}

function parseFlag(text: string): boolean {
  if (!/^(?:true|false)$/i.test(text)) throw new Error('must be true or false');
  return text.toLowerCase() === 'true';
}

function parseSelectors(text: string): Selectors {
  // Kyverno once took a list, of which it read the first.
  const [value] = [parseJson(text || '{}')].flat();
  if (!isObject(value)) throw new Error('must be an object with a namespaceSelector or an objectSelector');
  const { namespaceSelector, objectSelector } = value as Selectors;
  for (const selector of [namespaceSelector, objectSelector]) compileSelector(selector);
  return { namespaceSelector, objectSelector };
}

function parseTextMap(text: string): Record<string, string> {
  const value = parseJson(text || '{}');
  if (!isObject(value) || !Object.values(value).every((item) => typeof item === 'string')) {
    throw new Error('must be an object of strings');
  }
  return value as Record<string, string>;
}

function parseConditions(text: string): MatchCondition[] {
  const value = parseJson(text || '[]');
  if (!Array.isArray(value) || !value.every((item) => isObject(item) && item.name && item.expression)) {
    throw new Error('must be a list of objects with a name and an expression');
  }
  return value as MatchCondition[];
}

/** Whether a request is kept from the policies: from all, from none, or from each rule that the function picks. */
export type Bypass = boolean | ((policy: PolicyIdentity, rule: string) => boolean);

/**
 * `recordsWork` is for the call of a webhook that records background work. Such work changes no verdict, so a rule that
 * names a kind of the control plane is triggered by the control plane's own writes too.
 */
export function bypasses(
  settings: ClusterSettings,
  admission: AdmissionRequest,
  ports: Ports,
  recordsWork = false,
): Awaitable<Bypass> {
  const { subResource = '', namespace = '', name = '', userInfo } = admission;
  // A filter names a subresource by the kind of its parent, and the request has that of its body.
  const kind = parentKind(admission, ports);
  // The records of pending work are the engine's own, and a policy on them could set off work without end.
  if (kind.kind === 'UpdateRequest' && kind.group === 'kyverno.io') return true;
  if (!settings.filtersResource(kind, subResource, namespace, name)) return settings.excludesUser(userInfo, ports);
  if (settings.filtersFirmly(kind, subResource, namespace, name)) return true;
  const type = { kind: kind.kind, resource: admission.resource.resource };
  const allBut =
    (isChosen: (rule: Rule) => boolean): Bypass =>
    (policy, ruleName) =>
      !(policy as Policy).rules.some((rule) => rule.name === ruleName && isChosen(rule) && namesKind(rule, type));
  const onlyWork = allBut(({ work }) => work !== undefined);
  const decide = (isExcluded: boolean): Awaitable<Bypass> => {
    if (!isExcluded && !CONTROL_PLANE_USER.test(userInfo.username ?? '')) return allBut(() => true);
    return !recordsWork || andThen(settings.excludesUserFirmly(userInfo, ports), (is) => is || onlyWork);
  };
  return andThen(settings.excludesUser(userInfo, ports), decide);
}

/** Whether the author of a rule wrote this kind out, and so means the rule to see it. */
export function namesKind({ autogen, targets }: Rule, type: Pick<ApiResource, 'kind' | 'resource'>): boolean {
  const isNamed = ({ kind, resource, subresource }: Target): boolean =>
    // Only the bindings of a Pod are filtered, and `Pod/*` does not name them.
    (kind === type.kind || resource === type.resource) && (type.kind !== 'Pod' || subresource === 'binding');
  return !autogen && targets.some(isNamed);
}

/** Whether the filters keep a resource from one rule. */
export function hidesFrom(
  settings: ClusterSettings,
  rule: Rule,
  type: ApiResource,
  namespace = '',
  name = '',
): boolean {
  const filters = namesKind(rule, type) ? settings.filtersFirmly : settings.filtersResource;
  return filters(type, type.subresource ?? '', namespace, name);
}

/** Whether the filters keep a whole kind from all rules but those that name it. */
export function isOnlyForNamingRules(settings: ClusterSettings, kind: GroupVersionKind, subresource = ''): boolean {
  return settings.filtersResource(kind, subresource, '', '') && !settings.filtersFirmly(kind, subresource, '', '');
}

/** Whether a request is about such a kind. By default those are Nodes, ReplicaSets, APIServices and bindings. */
export function isOfControlPlaneKind(settings: ClusterSettings, admission: AdmissionRequest, ports: Ports): boolean {
  return isOnlyForNamingRules(settings, parentKind(admission, ports), admission.subResource);
}
