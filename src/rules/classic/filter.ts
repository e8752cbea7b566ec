import { parseKindSelector, type KindSelector } from '../../kube/kind-selector.ts';
import { isNamespace, type GroupVersionKind } from '../../kube/resource.ts';
import {
  compileEntry,
  compileSelector,
  isEmptySelector,
  type LabelMatcher,
  type LabelSelector,
} from '../../kube/selector.ts';
import type { ResourceDescription, ResourceFilter, RbacSubject } from '../../policy/types.ts';
import { LAST_APPLIED } from '../../runtime/reads.ts';
import type { Scope } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { messageOf } from '../../values/errors.ts';
import type { Json } from '../../values/json.ts';
import { compileWildcard, compileWildcards, matchWildcard } from '../../values/text/wildcard.ts';

/** One field of a filter. */
export interface FilterClause {
  readonly location: SourceLocation;
  readonly name: string;
  readonly wanted: Json;
  readonly holds: (scope: Scope) => boolean;
  /** Gives what the request has in this field, which a trace shows. */
  readonly found: (scope: Scope) => Json | undefined;
  readonly isAboutUser?: boolean;
}

type Test = Pick<FilterClause, 'holds' | 'found'>;

/** Cheap clauses come first, so that a request of another kind causes no lookup. */
export function compileClauses(filter: ResourceFilter, location: SourceLocation): FilterClause[] {
  const { resources = {}, subjects, roles, clusterRoles } = filter;
  const ofResource = Object.entries(resourceTests(resources, location.at('resources'))).flatMap(([name, test]) => {
    const wanted = resources[name as keyof ResourceDescription] ?? null;
    return test ? { location: location.at('resources', name), name, wanted, ...test } : [];
  });
  const userTests = {
    subjects: subjects?.length && subjectTest(subjects),
    roles: roles?.length && roleTest(roles, 'roles'),
    clusterRoles: clusterRoles?.length && roleTest(clusterRoles, 'clusterRoles'),
  };
  const ofUser = Object.entries(userTests).flatMap(([name, test]) => {
    const wanted = filter[name as keyof typeof userTests] ?? null;
    return test ? { location: location.at(name), name, wanted, isAboutUser: true, ...test } : [];
  });
  if (subjects?.length) location.reads.ofRequest(['userInfo']);
  if (roles?.length || clusterRoles?.length) location.reads.ofRequest(['roles']);
  for (const key of Object.keys(resources.annotations ?? {})) {
    if (matchWildcard(key, LAST_APPLIED)) location.reads.secretData = true;
  }
  return [...ofResource, ...ofUser];
}

function resourceTests(
  description: ResourceDescription,
  location: SourceLocation,
): Record<string, Test | 0 | '' | undefined> {
  const { operations, kinds, name, names, namespaces, annotations, selector, namespaceSelector } = description;
  return {
    operations: operations?.length && test(operationOf, (operation) => operations.includes(operation)),
    kinds: kinds?.length && kindTest(kinds),
    name: name && test(nameOf, compileWildcard(name)),
    names: names?.length && test(nameOf, compileWildcards(names)),
    namespaces: namespaces?.length && test(namespaceOf, compileWildcards(namespaces)),
    annotations: annotations && annotationTest(annotations),
    selector:
      selector && test(({ resource }) => resource.metadata?.labels, compileLabels(selector, location.at('selector'))),
    namespaceSelector: namespaceSelector && namespaceSelectorTest(namespaceSelector, location.at('namespaceSelector')),
  };
}

function test<T extends Json | undefined>(found: (scope: Scope) => T, accepts: (value: T) => boolean): Test {
  return { found, holds: (scope) => accepts(found(scope)) };
}

function operationOf({ admission }: Scope): Scope['admission']['operation'] {
  return admission.operation;
}

// The body of a subresource, such as that of `pods/exec`, has no metadata of its own.
function nameOf({ resource, admission }: Scope): string {
  return resource.metadata?.name || resource.metadata?.generateName || admission.name || '';
}

export function namespaceOf(scope: Scope): string {
  if (isNamespace(scope.kind)) return nameOf(scope);
  return scope.resource.metadata?.namespace || scope.admission.namespace || '';
}

function kindTest(kinds: readonly string[]): Test {
  const selectors = kinds.map(parseKindSelector);
  return {
    found: ({ kind, admission }) => [kind.kind, admission.subResource].filter(Boolean).join('/'),
    holds: ({ kind, admission }) => {
      for (const wanted of selectors) if (selectsKind(wanted, kind, admission.subResource ?? '')) return true;
      return false;
    },
  };
}

export function selectsKind(
  wanted: KindSelector,
  { group, version, kind }: GroupVersionKind,
  subresource: string,
): boolean {
  // An ephemeral container is part of its Pod, or it would be a way round every Pod rule.
  const isPart = subresource === 'ephemeralcontainers' && kind === 'Pod';
  return (
    matchWildcard(wanted.kind, kind) &&
    (isPart || matchWildcard(wanted.subresource, subresource)) &&
    matchWildcard(wanted.group, group) &&
    matchWildcard(wanted.version, version)
  );
}

function annotationTest(wanted: Readonly<Record<string, string>>): Test {
  const entries = Object.entries(wanted).map(([key, value]) => compileEntry(key, value));
  return test(
    ({ resource }) => resource.metadata?.annotations ?? {},
    (annotations) => entries.every((holds) => holds(annotations)),
  );
}

/** A selector that does not compile selects everything, since its rule is then an error for whatever it may match. */
export function compileLabels(selector: LabelSelector | undefined, location?: SourceLocation): LabelMatcher {
  try {
    return compileSelector(selector);
  } catch (error) {
    location?.error(messageOf(error));
    return () => true;
  }
}

export function hasBadSelector({ resources }: ResourceFilter): boolean {
  try {
    for (const selector of [resources?.selector, resources?.namespaceSelector]) compileSelector(selector);
    return false;
  } catch {
    return true;
  }
}

function namespaceSelectorTest(selector: LabelSelector, location: SourceLocation): Test {
  const matches = compileLabels(selector, location);
  const isEmpty = isEmptySelector(selector);
  return {
    found: namespaceLabels,
    holds: (scope) => !isNamespace(scope.kind) && (isEmpty || matches(namespaceLabels(scope))),
  };
}

export function namespaceLabels(scope: Scope): Record<string, string> {
  const name = namespaceOf(scope);
  if (!name) return {};
  const namespace = isNamespace(scope.kind) ? scope.resource : scope.client.namespace(name);
  return namespace?.metadata?.labels ?? {};
}

/** Gives the user names and the groups that some subjects stand for. Each may hold wildcards. */
export function subjectNames(subjects: readonly RbacSubject[]): { users: string[]; groups: string[] } {
  const ofKind = (kind: string): RbacSubject[] => subjects.filter((subject) => subject.kind === kind);
  const accounts = ofKind('ServiceAccount').map(
    ({ namespace = '', name }) => `system:serviceaccount:${namespace}:${name}`,
  );
  return {
    users: [...ofKind('User').map(({ name }) => name), ...accounts],
    groups: ofKind('Group').map(({ name }) => name),
  };
}

function subjectTest(subjects: readonly RbacSubject[]): Test {
  const names = subjectNames(subjects);
  const [isUser, isGroup] = [compileWildcards(names.users), compileWildcards(names.groups)];
  return test(
    ({ admission }) => admission.userInfo,
    ({ username, groups }) => (username !== undefined && isUser(username)) || (groups?.some(isGroup) ?? false),
  );
}

function roleTest(wanted: readonly string[], field: 'roles' | 'clusterRoles'): Test {
  return test(
    (scope) => scope.client.roles(scope.admission.userInfo)[field],
    (held) => held.some((role) => wanted.includes(role)),
  );
}
