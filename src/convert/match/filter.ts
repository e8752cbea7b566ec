import type { LabelSelector } from '../../kube/selector.ts';
import type { Match, ResourceFilter, RbacSubject } from '../../policy/types.ts';
import { subjectNames } from '../../rules/classic/filter.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import { UNKNOWN_USER } from '../../runtime/scoped-client.ts';
import { compileWildcards, hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, FALSE, not, or, TRUE } from '../cel/logic.ts';
import { matchesAnyWildcard, matchesWildcard } from '../cel/text.ts';
import { type Cel, literal, select } from '../cel/tree.ts';
import { oneOf } from '../pattern/scalar.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import {
  isAboutNamespace,
  nameOf,
  namespaceLabels,
  namespaceOf,
  objectOf,
  operationOf,
  requestOf,
} from '../rule/request.ts';
import { cases } from '../value/cases.ts';
import { fieldAt, itemsOf, keysOf, some } from '../value/sequence.ts';
import { spellWildcard } from '../value/shape.ts';
import { addSamples, field, knownValue, orElse, type TranslatedValue } from '../value/value.ts';
import { isOfKinds } from './kinds.ts';

/** Translates a `match` or `exclude` block into a condition on the request. */
export function translateBlock(block: Match | undefined, env: Environment, isMatch = false): Cel {
  if (!block) return FALSE;
  return (block.any?.length ? or : and)(
    ...filtersIn(block).map((filter) =>
      isEmpty(filter) ? FALSE : and(translateType(filter, env), translateNarrowing(filter, env, isMatch)),
    ),
  );
}

function isEmpty({ resources = {}, subjects, roles, clusterRoles }: ResourceFilter): boolean {
  return [...Object.values(resources), subjects, roles, clusterRoles].every(
    (each) => !each || (Array.isArray(each) && each.length === 0),
  );
}

/** Translates the kinds and operations of a filter, which a resource rule could also express. */
function translateType({ resources: { kinds, operations } = {} }: ResourceFilter, env: Environment): Cel {
  const operation = operationOf(env);
  const choices = (operation.choices ?? [knownValue(operation)]) as NonNullable<typeof operations>;
  return and(
    kinds?.length ? isOfKinds(kinds, env.matched) : TRUE,
    operations?.length ? oneOf(operation, choices, (each) => operations.includes(each)) : TRUE,
  );
}

/** Translates what a filter asks besides kinds and operations: names, namespaces, selectors and subjects. */
export function translateNarrowing(
  { resources = {}, subjects, roles, clusterRoles }: ResourceFilter,
  env: Environment,
  isMatch: boolean,
): Cel {
  if (roles?.length || clusterRoles?.length)
    refuse('roles or clusterRoles, since CEL policies are not told the roles of a user');
  const { name, names, namespaces, annotations = {}, selector, namespaceSelector } = resources;
  const metadata = field(objectOf(env, 'judged', true), 'metadata');
  addSamples(field(metadata, 'name'), [name ?? [], names ?? []]);
  addSamples(field(metadata, 'namespace'), namespaces ?? []);
  return and(
    name ? matchesWildcard(nameOf(env), name) : TRUE,
    names?.length ? matchesAnyWildcard(nameOf(env), names) : TRUE,
    namespaces?.length ? matchesAnyWildcard(namespaceOf(env), namespaces) : TRUE,
    ...Object.entries(annotations).map(([key, value]) => hasEntry(field(metadata, 'annotations'), key, value)),
    selector ? selects(selector, field(metadata, 'labels')) : TRUE,
    namespaceSelector ? and(not(isAboutNamespace(env)), selects(namespaceSelector, namespaceLabels(env))) : TRUE,
    subjects?.length ? isSubject(subjects, env, isMatch) : TRUE,
  );
}

export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: TranslatedValue): Cel {
  return and(
    ...Object.entries(matchLabels).map(([key, value]) => hasEntry(labels, key, String(value))),
    ...matchExpressions.map(({ key, operator, values = [] }) => {
      const label = field(labels, key);
      addSamples(label, values);
      const holds = operator.endsWith('In')
        ? cases(label, (found) => (knownValue(found) === null ? FALSE : isAmong(found, values)))
        : label.present;
      return operator === 'In' || operator === 'Exists' ? holds : not(holds);
    }),
  );
}

function isAmong(value: TranslatedValue, values: readonly string[]): Cel {
  const known = knownValue(value);
  return typeof known === 'string' ? literal(values.includes(known)) : binary(value.get, 'in', literal([...values]));
}

function hasEntry(map: TranslatedValue, key: string, pattern: string): Cel {
  const found = field(map, spellWildcard(key));
  addSamples(found, [pattern]);
  if (!hasWildcard(key))
    return cases(found, (value) => (knownValue(value) === null ? FALSE : matchesWildcard(value.get, pattern)));
  return some(keysOf(map), ({ get }) => and(matchesWildcard(get, key), matchesWildcard(select(map.get, get), pattern)));
}

function isSubject(subjects: readonly RbacSubject[], env: Environment, isMatch: boolean): Cel {
  const { users, groups } = subjectNames(subjects);
  // The engine judges the old object as if an unknown user had created it.
  if (env.asOld) {
    const { username = '', groups: held = [] } = UNKNOWN_USER;
    return literal(compileWildcards(users)(username) || held.some(compileWildcards(groups)));
  }
  const user = orElse(fieldAt(requestOf(env), ['userInfo', 'username']), '');
  addSamples(user, users);
  const inGroup = some(itemsOf(fieldAt(requestOf(env), ['userInfo', 'groups'])), (group) => {
    addSamples(group, groups);
    return matchesAnyWildcard(group.get, groups);
  });
  // A scan has no requester, and the rule is then about everyone.
  const scanned = isMatch && env.target === 'cel' ? [''] : [];
  return or(matchesAnyWildcard(user.get, [...users, ...scanned]), inGroup);
}
