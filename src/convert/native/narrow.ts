// Resource rules and selectors are cheaper than conditions, and show at a glance what a policy is about.
import { OPERATIONS } from '../../kube/admission.ts';
import { NAMESPACE_LABEL } from '../../kube/resource.ts';
import type { Match, MatchResources, ResourceDescription, ResourceFilter, ResourceRule } from '../../policy/types.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { matchedKindsOf, resourceRules, translateSelection } from '../match/selection.ts';
import type { Environment } from '../rule/environment.ts';
import type { ValidationDraft } from '../validate/draft.ts';

const EVERY_OPERATION = ['CREATE', 'UPDATE', 'CONNECT', 'DELETE'];

/**
 * The part of an `exclude` that resource rules can express: kinds, operations and names. It never excludes too much.
 */
interface Exclusion {
  readonly filters: readonly ResourceDescription[];
  /** Whether the filters cover the whole `exclude`, so that no condition is needed. */
  readonly isWhole: boolean;
}

export function isNamespaceName(text: string): boolean {
  return /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/.test(text);
}

/** Moves into `matchConstraints` what they can say. A condition stays wherever they say only part of it. */
export function narrow(draft: ValidationDraft): ValidationDraft {
  const { unit, env } = draft;
  const excluded = exclusionOf(unit.rule.exclude, env);
  const exempted = draft.exemptions.map(({ exception: { spec } }) =>
    // An exception may name a Pod's rule and not those of its controllers.
    exclusionOf(spec.conditions || env.autogen ? undefined : spec.match, env),
  );
  const { rest, names, namespaces } = splitMatch(unit.rule.match, env);
  const matchedKinds = matchedKindsOf(unit.rule.match, OPERATIONS, env.catalog);
  const remaining = { match: rest, exclude: excluded.isWhole ? undefined : unit.rule.exclude };
  const { conditions } = translateSelection(remaining, matchedKinds, unit.path, env);
  const isUnbounded =
    filtersIn(unit.rule.match).every(({ resources }) => !resources?.operations?.length) &&
    matchedKinds.every(({ operations }) => operations.every((each) => env.operations.includes(each)));
  const excludeResourceRules = exclusionRules(
    [excluded, ...exempted].flatMap(({ filters }) => filters),
    env,
  );
  const constraints: MatchResources = {
    ...withinNamespaces(draft.constraints, namespaces),
    resourceRules: (draft.constraints.resourceRules ?? []).map((rule) => ({
      ...withNames(rule, names),
      ...(isUnbounded && { operations: EVERY_OPERATION }),
    })),
    ...(excludeResourceRules.length > 0 && { excludeResourceRules }),
  };
  return {
    ...draft,
    constraints,
    conditions: [...conditions, ...draft.conditions.slice(conditions.length)],
    exemptions: draft.exemptions.filter((_, index) => !exempted[index]?.isWhole),
  };
}

function splitMatch(match: Match, env: Environment): { rest: Match; names?: string[]; namespaces?: string[] } {
  const [filter, ...others] = filtersIn(match);
  if (!filter?.resources || others.length > 0) return { rest: match };
  const { resources } = filter;
  // The deletion of a collection is admitted item by item, but with no name in the request.
  const names = env.operations.includes('DELETE') ? undefined : plainNames(resources);
  const namespaces = resources.namespaces?.every(isNamespaceName) ? resources.namespaces : undefined;
  const rest = {
    ...resources,
    ...(names && { name: undefined, names: undefined }),
    // A namespace selector lets every cluster-wide resource through.
    ...(namespaces && env.matched.every(({ row }) => row?.namespaced) && { namespaces: undefined }),
  };
  return { rest: { any: [{ ...filter, resources: rest }] }, names, namespaces };
}

/** Returns the names that a filter lists, or undefined if a plain list of names cannot express it. */
function plainNames({ name, names = [] }: ResourceDescription): string[] | undefined {
  const all = name ? [name, ...names] : names;
  return all.some(hasWildcard) || (name && names.length > 0) ? undefined : all;
}

function withinNamespaces(constraints: MatchResources, values: string[] | undefined): MatchResources {
  if (!values?.length) return constraints;
  const { namespaceSelector: selector } = constraints;
  const matchExpressions = [...(selector?.matchExpressions ?? []), { key: NAMESPACE_LABEL, operator: 'In', values }];
  return { ...constraints, namespaceSelector: { ...selector, matchExpressions } };
}

function withNames(rule: ResourceRule, resourceNames: string[] | undefined): ResourceRule {
  return { ...rule, resources: rule.resources?.toSorted(), ...(resourceNames?.length && { resourceNames }) };
}

function exclusionOf(block: Match | undefined, env: Environment): Exclusion {
  const filters = filtersIn(block ?? {});
  if (!block || (filters.length > 1 && !block.any?.length)) return { filters: [], isWhole: false };
  const parts = filters.map((filter) => exclusionOfFilter(filter, env));
  return { filters: parts.flatMap((part) => part.filters), isWhole: parts.every(({ isWhole }) => isWhole) };
}

function exclusionOfFilter(filter: ResourceFilter, env: Environment): Exclusion {
  const { resources = {}, subjects, roles, clusterRoles } = filter;
  const { kinds, operations, namespaces, annotations, selector, namespaceSelector } = resources;
  const names = plainNames(resources);
  const none = { filters: [], isWhole: false };
  if (!names || annotations || selector || namespaceSelector) return none;
  if ([subjects, roles, clusterRoles].some((list) => list?.length)) return none;
  if (namespaces?.length) {
    // To exclude a namespace excludes the Namespace too, and that is all of it that a resource rule can say.
    const isBare = !kinds?.length && names.length === 0 && namespaces.every(isNamespaceName);
    return isBare ? { filters: [{ kinds: ['Namespace'], names: namespaces, operations }], isWhole: false } : none;
  }
  if (!kinds?.length || !namesEveryVersion(resources, env)) return none;
  const deletes = env.operations.includes('DELETE') && (!operations?.length || operations.includes('DELETE'));
  return { filters: [{ kinds, names, operations }], isWhole: names.length === 0 || !deletes };
}

/** A resource rule on one version of a resource takes in the others too. */
function namesEveryVersion(resources: ResourceDescription, { catalog }: Environment): boolean {
  const matched = matchedKindsOf({ resources }, OPERATIONS, catalog).flatMap((each) => each.matched);
  return matched.every(
    ({ row, isWider, subresource }) =>
      row &&
      !isWider &&
      subresource !== '*' &&
      catalog.discovery.resources
        .filter(
          (other) => other.group === row.group && other.kind === row.kind && other.subresource === row.subresource,
        )
        .every((other) => matched.some((each) => each.row === other)),
  );
}

function exclusionRules(filters: readonly ResourceDescription[], env: Environment): ResourceRule[] {
  const namesKey = ({ names }: ResourceDescription): string => JSON.stringify(names);
  return [...new Set(filters.map(namesKey))].flatMap((key) => {
    const alike = filters.filter((filter) => namesKey(filter) === key);
    const matchedKinds = matchedKindsOf({ any: alike.map((resources) => ({ resources })) }, OPERATIONS, env.catalog);
    return resourceRules(matchedKinds, env).map((rule) => withNames(rule, alike[0]?.names));
  });
}
