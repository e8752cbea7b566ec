// What the settings keep from the webhook is kept from its native forms too, or they could lock the cluster.
import { and, binary, isTrue, macro, not, or, TRUE } from '../../convert/cel/logic.ts';
import { CelPrinter } from '../../convert/cel/print.ts';
import { matchesAnyWildcard, matchesWildcard } from '../../convert/cel/text.ts';
import { type Cel, literal, local, method, name, select } from '../../convert/cel/tree.ts';
import { isNamespaceName } from '../../convert/native/narrow.ts';
import { refuse } from '../../convert/refusal.ts';
import { type ApiResource, selectsRow } from '../../kube/discovery.ts';
import { isNamespace, NAMESPACE_LABEL } from '../../kube/resource.ts';
import type { MatchResources, NamedExpression } from '../../policy/types.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import { splitList } from '../settings/exclusions.ts';
import { type FilterPatterns, parseResourceFilters } from '../settings/resource-filters.ts';
import type { ClusterSettings } from '../settings/settings.ts';

/** The binding carries the webhook's selectors, and the filters on whole namespaces and whole kinds. */
export function bypassedResources(settings: ClusterSettings, reached: readonly ApiResource[]): MatchResources {
  const filters = parseResourceFilters(settings.written.resourceFilters);
  const { namespaceSelector, objectSelector } = settings.webhookSelectors;
  const values = filters.filter(isWholeNamespace).map(({ namespace }) => namespace);
  const matchExpressions = [
    ...(namespaceSelector?.matchExpressions ?? []),
    ...(values.length > 0 ? [{ key: NAMESPACE_LABEL, operator: 'NotIn', values }] : []),
  ];
  const kinds = filters.filter(isWholeKind);
  const excludeResourceRules = reached
    .filter((row) => isNeverSent(row) || kinds.some((filter) => selectsRow(filter, row)))
    .map((row) => ({
      apiGroups: [row.group],
      apiVersions: [row.version],
      operations: ['*'],
      resources: [pathOf(row)],
    }));
  return {
    namespaceSelector: { ...namespaceSelector, ...(matchExpressions.length > 0 && { matchExpressions }) },
    ...(objectSelector && { objectSelector }),
    ...(excludeResourceRules.length > 0 && { excludeResourceRules }),
  };
}

/** The rest of the settings can only be expressed as match conditions. */
export function bypassConditions(settings: ClusterSettings, reached: readonly ApiResource[]): NamedExpression[] {
  const filtered = parseResourceFilters(settings.written.resourceFilters)
    .filter((filter) => !isWholeNamespace(filter) && !isWholeKind(filter))
    .map((filter) => isFiltered(filter, reached));
  const own = Object.entries({ 'not-filtered': or(...filtered), 'user-not-excluded': isExcludedUser(settings) })
    .filter(([, bypasses]) => !isTrue(not(bypasses)))
    .map(([title, bypasses]) => ({ name: title, expression: new CelPrinter(true).print(not(bypasses)) }));
  return [...own, ...settings.matchConditions];
}

function isWholeNamespace({ namespace, ...others }: FilterPatterns): boolean {
  return isNamespaceName(namespace) && Object.values(others).every((pattern) => pattern === '*');
}

function isWholeKind(filter: FilterPatterns): boolean {
  return filter.namespace === '*' && filter.name === '*';
}

/** No webhook is asked about these, and the engine must be able to write them whatever a policy says. */
function isNeverSent({ group, kind }: ApiResource): boolean {
  return (
    (group === NATIVE_GROUP && kind.endsWith('WebhookConfiguration')) ||
    (group === 'kyverno.io' && kind === 'UpdateRequest')
  );
}

function pathOf({ resource, subresource }: ApiResource): string {
  return subresource ? `${resource}/${subresource}` : resource;
}

function requestText(...path: string[]): Cel {
  const value = path.reduce((parent, key) => select(parent, key, true), name('request'));
  return method(value, 'orValue', literal(''));
}

function isFiltered(filter: FilterPatterns, reached: readonly ApiResource[]): Cel {
  const rows = reached.filter((row) => selectsRow(filter, row));
  const isRow = ({ group, resource, subresource = '' }: ApiResource): Cel =>
    and(
      binary(requestText('resource', 'group'), '==', literal(group)),
      binary(requestText('resource', 'resource'), '==', literal(resource)),
      binary(requestText('subResource'), '==', literal(subresource)),
    );
  const isPlaced = and(
    matchesWildcard(requestText('namespace'), filter.namespace),
    matchesWildcard(requestText('name'), filter.name),
  );
  const namespaces = rows.filter(isNamespace);
  return or(
    and(rows.length > 0 && rows.length === reached.length ? TRUE : or(...rows.map(isRow)), isPlaced),
    and(or(...namespaces.map(isRow)), matchesWildcard(requestText('name'), filter.namespace)),
  );
}

function isExcludedUser({ written }: ClusterSettings): Cel {
  if (splitList(`${written.excludeRoles},${written.excludeClusterRoles}`).length > 0) {
    refuse('the settings excludeRoles and excludeClusterRoles, since native policies are not told the roles of a user');
  }
  const groups = method(select(select(name('request'), 'userInfo'), 'groups', true), 'orValue', literal([]));
  const side = (negated: boolean): Cel => {
    const entries = (text: string): string[] =>
      splitList(text).flatMap((entry) => (entry.startsWith('!') === negated ? entry.replace(/^!\s*/, '') : []));
    const group = local('group');
    const body = matchesAnyWildcard(group, entries(written.excludeGroups));
    return or(
      matchesAnyWildcard(requestText('userInfo', 'username'), entries(written.excludeUsernames)),
      macro(groups, 'exists', group, body),
    );
  };
  return and(side(false), not(side(true)));
}
