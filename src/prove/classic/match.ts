import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Match, ResourceFilter, RbacSubject } from '../../policy/types.ts';
import { selectsKind, subjectNames } from '../../rules/classic/filter.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import { all, any, FALSE, or, truth } from '../logic/formula.ts';
import { itemsOf, some } from '../logic/lists.ts';
import { fieldOf } from '../logic/maps.ts';
import { isOneOf, matchesAnyGlob } from '../logic/text.ts';
import type { Cases, Formula, Shape } from '../logic/types.ts';
import { holds, known, only } from '../logic/value.ts';
import { isForNamespace, judged, labelsOf, type UnknownRequest } from '../requests/request.ts';
import { hasEntry, isSelected } from '../requests/selectors.ts';

export function namespaceOf(request: UnknownRequest): Shape {
  return isForNamespace(request) ? request.name : request.namespace;
}

export function namespaceLabels(request: UnknownRequest): Cases {
  if (isForNamespace(request)) return labelsOf(only(judged(request)));
  return request.row.namespaced ? labelsOf(request.lookups.namespace(request.namespace)) : known({});
}

/** Whether a `match` or `exclude` block holds, in any of its three forms. */
export function blockHolds(block: Match, request: UnknownRequest): Formula {
  return (block.any?.length ? any : all)(filtersIn(block).map((filter) => filterHolds(filter, request)));
}

function filterHolds(
  { resources = {}, subjects, roles, clusterRoles }: ResourceFilter,
  request: UnknownRequest,
): Formula {
  const { operations, kinds, name, names, namespaces, annotations, selector, namespaceSelector } = resources;
  if (operations?.length && !operations.includes(request.operation)) return FALSE;
  const isKind = (kind: string): boolean =>
    selectsKind(parseKindSelector(kind), request.row, request.row.subresource ?? '');
  if (kinds?.length && !kinds.some(isKind)) return FALSE;
  const resource = only(judged(request));
  const hasRole = (field: string, wanted: readonly string[]): Formula =>
    someText(fieldOf(request.roles, field), (role) => isOneOf(role, wanted));
  const clauses = [
    (operations?.length || kinds?.length) && truth(true),
    name && matchesAnyGlob(request.name, [name]),
    names?.length && matchesAnyGlob(request.name, names),
    namespaces?.length && matchesAnyGlob(namespaceOf(request), namespaces),
    annotations &&
      all(Object.entries(annotations).map(([key, value]) => hasEntry(labelsOf(resource, 'annotations'), key, value))),
    selector && isSelected(selector, labelsOf(resource)),
    namespaceSelector && (isForNamespace(request) ? FALSE : isSelected(namespaceSelector, namespaceLabels(request))),
    subjects?.length && isSubject(subjects, request),
    roles?.length && hasRole('roles', roles),
    clusterRoles?.length && hasRole('clusterRoles', clusterRoles),
  ].filter((clause): clause is Formula => Boolean(clause));
  return clauses.length > 0 ? all(clauses) : FALSE;
}

function someText(list: Cases, test: (text: Shape) => Formula): Formula {
  return holds(list, (shape) => some(itemsOf(shape), (item) => holds(item, test)));
}

function isSubject(subjects: readonly RbacSubject[], { userInfo }: UnknownRequest): Formula {
  const { users, groups } = subjectNames(subjects);
  return or(
    holds(fieldOf(userInfo, 'username'), (name) => matchesAnyGlob(name, users)),
    someText(fieldOf(userInfo, 'groups'), (group) => matchesAnyGlob(group, groups)),
  );
}
