import type {
  ClassicException,
  ClassicPolicy,
  ClassicRule,
  CleanupPolicy,
  Match,
  ResourceFilter,
} from '../../policy/types.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import { filterPath, filtersIn } from '../../rules/classic/match.ts';
import type { JsonPath } from '../../values/json.ts';
import type { Catalog } from '../catalog.ts';
import { celExpressions } from './cel-expressions.ts';
import { ClassicBody, type VariableScope } from './classic-body.ts';
import { builtinVariables } from './classic-variables.ts';
import { mention, narrowingOf, shapesOfMentions, type Outline, type SelectingMention } from './outline.ts';

export interface PlacedFilter {
  readonly filter: ResourceFilter;
  readonly path: JsonPath;
}

export function filtersOf(match: Match | undefined, path: JsonPath): PlacedFilter[] {
  return match
    ? filtersIn(match).map((filter, index) => ({ filter, path: [...path, ...filterPath(match, index)] }))
    : [];
}

/** Gives what a filter asks besides kinds and operations. */
export function narrowingOfFilter({ resources, subjects, roles, clusterRoles }: ResourceFilter): string {
  const { name, names, namespaces, annotations, selector, namespaceSelector } = resources ?? {};
  return narrowingOf(name, names, namespaces, annotations, selector, namespaceSelector, subjects, roles, clusterRoles);
}

function selectionsOf(catalog: Catalog, match: Match | undefined, matchPath: JsonPath): SelectingMention[] {
  const filters = filtersOf(match, matchPath);
  const together = match?.any?.length ? undefined : filters.map(({ filter }) => filter);
  return filters.flatMap(({ filter, path }) => {
    const binding = together ?? [filter];
    const kinds = filter.resources?.kinds ?? [];
    const anyKind = binding.every(({ resources }) => !resources?.kinds?.length);
    const operations = binding.find(({ resources }) => resources?.operations?.length)?.resources?.operations ?? [];
    const narrowing = binding.map(narrowingOfFilter).join('');
    return (anyKind ? ['*'] : kinds).map((text, index) => {
      const names = { ...parseKindSelector(text), resource: '*' };
      return { ...mention(catalog, [...path, 'resources', 'kinds', index], text, names), operations, narrowing };
    });
  });
}

/** Outlines the part that rules, cleanup policies and exceptions share. `gather` notes the rest. */
function outlineMatch(
  catalog: Catalog,
  classic: NonNullable<Outline['classic']>,
  path: JsonPath,
  gather: (body: ClassicBody, scope: VariableScope) => Partial<Outline>,
): Outline {
  const selections = selectionsOf(catalog, classic.match, [...path, 'match']);
  const subject = shapesOfMentions(catalog, selections);
  const body = new ClassicBody(catalog);
  const rest = gather(body, {
    path,
    subject,
    variables: builtinVariables(subject, 'imageExtractors' in classic),
    depth: 0,
  });
  return {
    path,
    classic,
    selections,
    mentions: [...selectionsOf(catalog, classic.exclude, [...path, 'exclude']), ...body.mentions],
    effect: 'other',
    conditional: narrowingOf(classic.exclude, classic.preconditions) !== '',
    blocks: false,
    fragments: body.fragments,
    queries: body.queries,
    expressions: [],
    ...rest,
  };
}

export function outlineClassicPolicy(catalog: Catalog, policy: ClassicPolicy): Outline[] {
  const { spec } = policy;
  return (spec.rules ?? []).map((rule, index) => {
    const outline = outlineMatch(catalog, rule, ['spec', 'rules', index], (body, scope) => {
      body.rule(rule, scope);
      const cel = rule.validate?.cel ?? {};
      const holder = { celPreconditions: rule.celPreconditions ?? [], validate: { cel } };
      const expressions = celExpressions(catalog, holder, scope.path, scope.subject, cel);
      return { expressions, effect: effectOf(rule), blocks: policy.kind === 'ClusterPolicy' && blocks(rule, spec) };
    });
    const hasConditions = narrowingOf(rule.celPreconditions, spec.webhookConfiguration?.matchConditions) !== '';
    return { ...outline, conditional: outline.conditional || hasConditions };
  });
}

function effectOf({ validate, mutate }: ClassicRule): Outline['effect'] {
  if (validate) return 'validate';
  return mutate && !mutate.targets?.length ? 'mutate' : 'other';
}

function blocks(rule: ClassicRule, spec: ClassicPolicy['spec']): boolean {
  if (spec.admission === false) return false;
  if (rule.validate) return (rule.validate.failureAction ?? spec.validationFailureAction)?.toLowerCase() === 'enforce';
  return effectOf(rule) === 'mutate' && (spec.webhookConfiguration?.failurePolicy ?? spec.failurePolicy) !== 'Ignore';
}

export function outlineCleanupPolicy(catalog: Catalog, { spec }: CleanupPolicy): Outline {
  return outlineMatch(catalog, spec, ['spec'], (body, start) => {
    const scope = body.context(spec.context, { ...start, variables: { ...start.variables, target: start.subject } });
    body.templates(spec, ['conditions'], scope);
    return { effect: 'delete', conditional: narrowingOf(spec.exclude, spec.conditions) !== '' };
  });
}

/** An exception's conditions use the context of the rule that it lifts, so their variables are not checked. */
export function outlineClassicException(catalog: Catalog, { spec }: ClassicException): Outline {
  return outlineMatch(catalog, spec, ['spec'], () => ({}));
}
