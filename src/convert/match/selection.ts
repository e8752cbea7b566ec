// This folder translates the `match` and `exclude` of a classic rule. Kinds and operations become `matchConstraints`,
// and whatever those cannot express becomes a match condition.
import { CONNECT_SUBRESOURCES, type Operation } from '../../kube/admission.ts';
import type { LabelSelector } from '../../kube/selector.ts';
import type { Match, MatchResources, ResourceFilter, ResourceRule } from '../../policy/types.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { KindCatalog } from '../catalog.ts';
import { not } from '../cel/logic.ts';
import { type Cel, isSame } from '../cel/tree.ts';
import { at } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import type { JsonPath } from '../../values/json.ts';
import type { Needs } from '../validate/missing.ts';
import { translateBlock, translateNarrowing } from './filter.ts';
import { type MatchedResource, resolveKind } from './kinds.ts';

export interface NamedCondition {
  readonly name: string;
  readonly holds: Cel;
  readonly needs?: Needs | undefined;
}

/** A match and an exclude, as constraints and the conditions that say the rest. */
export interface Selection {
  readonly constraints: MatchResources;
  readonly conditions: readonly NamedCondition[];
}

/** Some resources, and the operations on them that a match block may match. */
export interface MatchedKinds {
  readonly matched: readonly MatchedResource[];
  readonly operations: readonly Operation[];
}

/** Finds the resources and operations that a match block can match. Under `all`, the first list of kinds bounds them. */
export function matchedKindsOf(match: Match, byDefault: readonly Operation[], catalog: KindCatalog): MatchedKinds[] {
  const groups = match.any?.length ? match.any.map((filter) => [filter]) : [filtersIn(match)];
  return groups.map((filters) => {
    const kinds = filters.find(({ resources }) => resources?.kinds?.length)?.resources?.kinds ?? ['*'];
    const matched = kinds.flatMap((kind) => resolveKind(kind, catalog));
    const lists = filters.flatMap(({ resources }) => (resources?.operations?.length ? [resources.operations] : []));
    const connects = matched.map(
      ({ subresource }) => subresource === '*' || CONNECT_SUBRESOURCES.includes(subresource),
    );
    const occurs = (operation: Operation): boolean =>
      operation === 'CONNECT'
        ? connects.includes(true)
        : matched.some(({ subresource }, index) => subresource === '*' || !connects[index]);
    const operations = (lists[0] ?? byDefault).filter(
      (each) => lists.every((list) => list.includes(each)) && occurs(each),
    );
    return { matched, operations };
  });
}

/** Translates the `match` and `exclude` of a rule. */
export function translateSelection(
  rule: { match: Match; exclude?: Match | undefined },
  matchedKinds: readonly MatchedKinds[],
  path: JsonPath,
  env: Environment,
): Selection {
  const { match, selectors } = liftSelectors(rule.match, env);
  const matches = at([...path, 'match'], () => {
    const filters = filtersIn(match);
    const [first, ...others] = filters.map((filter) => translateNarrowing(filter, env, true));
    const rulesSuffice = (match.any?.length || filters.length === 1) && !env.matched.some(({ isWider }) => isWider);
    return first && rulesSuffice && others.every((other) => isSame(other, first))
      ? first
      : translateBlock(match, env, true);
  });
  const excluded = at([...path, 'exclude'], () => translateBlock(rule.exclude, env));
  return {
    constraints: { resourceRules: resourceRules(matchedKinds, env), ...selectors },
    conditions: [
      { name: 'match', holds: matches },
      { name: 'not-excluded', holds: not(excluded) },
    ],
  };
}

/** Moves the selectors of a sole filter into `matchConstraints`, where they mean the same there. */
function liftSelectors(match: Match, env: Environment): { match: Match; selectors: MatchResources } {
  const [filter, ...others] = filtersIn(match);
  if (!filter?.resources || others.length > 0) return { match, selectors: {} };
  const { selector, namespaceSelector } = filter.resources;
  const isPlain = (each: LabelSelector | undefined): each is LabelSelector =>
    each !== undefined &&
    !Object.entries(each.matchLabels ?? {})
      .flat()
      .some(hasWildcard);
  const liftsNamespace = isPlain(namespaceSelector) && env.matched.every(({ row }) => row?.namespaced);
  // An objectSelector is satisfied by the old object too, so an update still needs the condition.
  const liftsObject = isPlain(selector) && !env.operations.includes('UPDATE');
  translateNarrowing(filter, env, true);
  const resources = {
    ...filter.resources,
    ...(liftsNamespace && { namespaceSelector: undefined }),
    ...(liftsObject && { selector: undefined }),
  };
  const lifted: ResourceFilter = { ...filter, resources };
  return {
    match: { any: [lifted] },
    selectors: { ...(liftsNamespace && { namespaceSelector }), ...(isPlain(selector) && { objectSelector: selector }) },
  };
}

export function withoutNamespaceSelector(match: Match): Match {
  const filters = filtersIn(match);
  return { any: filters.map((each) => ({ ...each, resources: { ...each.resources, namespaceSelector: undefined } })) };
}

export function resourceRules(matchedKinds: readonly MatchedKinds[], env: Environment): ResourceRule[] {
  const rules = new Map<string, ResourceRule & { resources: string[] }>();
  for (const { matched, operations: wanted } of matchedKinds) {
    const operations = env.operations.filter((operation) => wanted.includes(operation));
    for (const { group, resource, subresource, kind } of operations.length > 0 ? matched : []) {
      const versions = matched
        .filter((each) => each.group === group && each.resource === resource)
        .map(({ version, anyVersion }) => (anyVersion && group && env.target === 'cel' ? '*' : version));
      const apiVersions = versions.includes('*') ? ['*'] : [...new Set(versions)];
      const key = JSON.stringify([group, apiVersions, operations, resource === '*' && subresource]);
      const rule = rules.get(key) ?? { apiGroups: [group], apiVersions, operations, resources: [] };
      // An ephemeral container is part of its Pod, or it would be a way round every Pod rule.
      const ephemeral =
        (kind === 'Pod' || kind === '*') && !subresource && ['', '*'].includes(group) && operations.includes('UPDATE');
      const names = [
        subresource ? `${resource}/${subresource}` : resource,
        ...(ephemeral ? ['pods/ephemeralcontainers'] : []),
      ];
      rules.set(key, {
        ...rule,
        resources: [...new Set([...rule.resources, ...names])],
        ...(env.namespace && env.target === 'native' && { scope: 'Namespaced' }),
      });
    }
  }
  return [...rules.values()];
}
