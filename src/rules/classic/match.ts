import type { Operation } from '../../kube/admission.ts';
import { parseKindSelector, type KindSelector } from '../../kube/kind-selector.ts';
import type { Match, ResourceDescription, ResourceFilter } from '../../policy/types.ts';
import type { Scope, Target } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { JsonPath } from '../../values/json.ts';
import { asText } from './variables/text.ts';
import { interned } from '../../values/interned.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { compileClauses, hasBadSelector, type FilterClause } from './filter.ts';
import { meter } from '../../values/meter.ts';

export type Predicate = (scope: Scope) => boolean;

/** A filter on the user holds for an unknown user only in `match`, and never in `exclude` or an exception. */
type Purpose = 'match' | 'exclude' | 'exception';

/** Gives the filters of a block in any of its three forms: under `any`, under `all`, or written in the block itself. */
export function filtersIn(block: Match): ResourceFilter[] {
  return block.any?.length ? block.any : block.all?.length ? block.all : [block];
}

/** Gives the steps from a block to one of its filters. */
export function filterPath(block: Match, index: number): JsonPath {
  return block.any?.length ? ['any', index] : block.all?.length ? ['all', index] : [];
}

export function filtersOf(
  block: Match,
  location: SourceLocation,
): { filter: ResourceFilter; location: SourceLocation }[] {
  return filtersIn(block).map((filter, index) => ({ filter, location: location.at(...filterPath(block, index)) }));
}

/** Whether a block lists an operation, as opposed to matching it by default. */
export function namesOperation(block: Match, location: SourceLocation, operation: Operation): boolean {
  return filtersOf(block, location).some(({ filter }) => filter.resources?.operations?.includes(operation));
}

/** Whether a rule matches every request that its targets cover, since it asks only about kinds and operations. */
export function matchesItsTargets({ match, exclude }: { match: Match; exclude?: Match }): boolean {
  const filters = filtersIn(match);
  const isByType = ({ resources, ...others }: ResourceFilter): boolean =>
    Object.keys(others).length === 0 &&
    !!resources?.kinds?.length &&
    Object.keys(resources).every((field) => field === 'kinds' || field === 'operations');
  return !exclude && (!!match.any?.length || filters.length === 1) && filters.every(isByType);
}

export function compileMatch(spec: { match: Match; exclude?: Match }, location: SourceLocation): Predicate {
  const matches = compileBlock(spec.match, location.at('match'), 'match');
  if (!spec.exclude) return matches;
  const excludes = compileBlock(spec.exclude, location.at('exclude'), 'exclude');
  return (scope) => matches(scope) && !excludes(scope);
}

export function compileBlock(block: Match, location: SourceLocation, purpose: Purpose): Predicate {
  const filters = filtersOf(block, location).map((each) => compileFilter(each.filter, each.location, purpose));
  const [only] = filters;
  if (only && filters.length === 1) return only;
  return block.any?.length
    ? (scope) => filters.some((holds) => holds(scope))
    : (scope) => filters.every((holds) => holds(scope));
}

function compileFilter(filter: ResourceFilter, location: SourceLocation, purpose: Purpose): Predicate {
  const tests = compileClauses(filter, location).map((clause) => {
    // A scan, or a file, has no requester. The rule is then taken to be about everyone.
    const holds: Predicate =
      clause.isAboutUser && purpose === 'match' ? (scope) => clause.holds(scope) || isAnonymous(scope) : clause.holds;
    return location.settings.trace && purpose !== 'exception' ? traced(holds, clause, purpose) : holds;
  });
  const [only] = tests;
  // A selector that does not compile selects everything, and must not exclude everything from its broken rule.
  if (!only || (purpose === 'exclude' && hasBadSelector(filter))) return () => false;
  return tests.length === 1 ? only : (scope) => tests.every((holds) => holds(scope));
}

function isAnonymous(scope: Scope): boolean {
  const { userInfo } = scope.admission;
  if (userInfo.username || userInfo.groups?.length) return false;
  const { roles, clusterRoles } = scope.client.roles(userInfo);
  return roles.length + clusterRoles.length === 0;
}

function traced(
  holds: Predicate,
  { location, name, wanted, found }: FilterClause,
  step: 'match' | 'exclude',
): Predicate {
  return (scope) => {
    const held = holds(scope);
    const values = { [name]: found(scope) ?? null };
    scope.trace?.push({ step, path: location.path, held, text: `${name} ${asText(wanted)}`, values });
    return held;
  };
}

type Bound = { [Field in 'kinds' | 'operations' | 'namespaces']?: ResourceDescription[Field] | undefined };

const sharedTargets = interned<readonly Target[]>();

/** Gives the requests that a match block may match. Under `all`, any one filter that names kinds bounds the whole. */
export function targetsOf(block: Match, byDefault: readonly Operation[]): readonly Target[] {
  const descriptions = filtersIn(block).map(({ resources }) => resources ?? {});
  const bounds = block.any?.length
    ? descriptions
    : [
        {
          kinds: descriptions.find(({ kinds }) => kinds?.length)?.kinds,
          operations: descriptions.find(({ operations }) => operations?.length)?.operations,
          namespaces: descriptions.find(({ namespaces }) => namespaces?.length)?.namespaces,
        },
      ];
  const key = JSON.stringify([
    byDefault,
    bounds.map(({ kinds, operations, namespaces }) => [kinds, operations, namespaces]),
  ]);
  return sharedTargets(key, () => targetsWithin(bounds, byDefault));
}

function targetsWithin(bounds: readonly Bound[], byDefault: readonly Operation[]): Target[] {
  return bounds.flatMap(({ kinds, operations, namespaces }) =>
    (kinds?.length ? kinds : ['*']).map(parseKindSelector).flatMap((selector) => {
      // A spread would give each target a hidden class of its own, which takes more memory than the target.
      const targetOf = ({ group, version, kind, subresource }: KindSelector): Target => ({
        group,
        version,
        kind,
        subresource,
        resource: '*',
        operations: operations?.length ? operations : byDefault,
        impliesOperations: !operations?.length,
        namespaces: namespaces?.length ? namespaces : undefined,
      });
      const bringsEphemeral = matchWildcard(selector.kind, 'Pod') && matchWildcard(selector.group, '');
      return bringsEphemeral && !selector.subresource
        ? [targetOf(selector), targetOf({ ...selector, group: '', kind: 'Pod', subresource: 'ephemeralcontainers' })]
        : [targetOf(selector)];
    }),
  );
}

/**
 * The namespaces, as wildcards, outside which a block matches nothing. It gives undefined where it is not bounded so.
 */
export function namespacesOf(block: Match): string[] | undefined {
  const lists = targetsOf(block, []).map(({ namespaces }) => namespaces);
  return lists.every((list) => list !== undefined) ? [...new Set(lists.flat())] : undefined;
}

/** Takes from each target the operations that an exclude block holds for, whatever the resource and the user. */
export function withoutExcluded(targets: readonly Target[], exclude: Match | undefined): readonly Target[] {
  if (!exclude) return targets;
  const filters = filtersIn(exclude);
  return targets.map((target) => ({
    ...target,
    operations: target.operations.filter((operation) => {
      const excludes = (filter: ResourceFilter): boolean => coversWhole(filter, target, operation);
      return !(exclude.any?.length ? filters.some(excludes) : filters.every(excludes));
    }),
  }));
}

function coversWhole(filter: ResourceFilter, target: Target, operation: Operation): boolean {
  meter(5);
  const { operations, kinds = [], ...others } = filter.resources ?? {};
  const conditions = [...Object.values(others), filter.subjects, filter.roles, filter.clusterRoles];
  if (!operations?.includes(operation) || conditions.some((each) => each && Object.keys(each).length > 0)) return false;
  const isPart = target.kind === 'Pod' && target.subresource === 'ephemeralcontainers';
  const covers = (wanted: KindSelector): boolean =>
    (['group', 'version', 'kind', 'subresource'] as const).every(
      (field) => wanted[field] === '*' || wanted[field] === target[field] || (isPart && field === 'subresource'),
    );
  // An empty namespaceSelector selects everything but a Namespace, so it is a condition too.
  return !others.namespaceSelector && (kinds.length === 0 || kinds.map(parseKindSelector).some(covers));
}
