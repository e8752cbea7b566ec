import { RULE_FIELDS } from '../../policy/schema/classic-policy.ts';
import type { ActionOverride, ClassicPolicy, ClassicRule, Match, ResourceFilter } from '../../policy/types.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { partsOf } from '../../values/json/walk.ts';
import { hasVariables } from './variables/syntax.ts';
import { isObject, type Json } from '../../values/json.ts';
import { checkAutogenAnnotation } from './autogen.ts';
import { compileLabels } from './filter.ts';
import { filtersIn, filtersOf } from './match.ts';
import { refuseRule, refuseSettings } from './refusals.ts';

/** Checks what a schema cannot say and what concerns every type of rule. */
export function checkPolicy(policy: ClassicPolicy, location: SourceLocation): void {
  const { kind, spec } = policy;
  const at = location.at('spec');
  const rules = spec.rules ?? [];
  if (spec.admission === false && spec.background === false) {
    at.at('admission').error('disabling both admission and background processing is not allowed');
  }
  if (kind === 'Policy' && spec.validationFailureActionOverrides?.length) {
    at.at('validationFailureActionOverrides').error(
      'Use of validationFailureActionOverrides is supported only with ClusterPolicy',
    );
  }
  checkOverrides(spec.validationFailureActionOverrides, at.at('validationFailureActionOverrides'));
  const firstPlaces = new Map(rules.map(({ name }, index) => [name, index] as const).reverse());
  const checkOne = (rule: ClassicRule, index: number): void => {
    const ruleLocation = at.at('rules', index);
    if (firstPlaces.get(rule.name) !== index) ruleLocation.at('name').error(`Duplicate rule name: '${rule.name}'`);
    const check = (): void => {
      checkRule(rule, ruleLocation);
      refuseRule(rule, policy, ruleLocation);
    };
    ruleLocation.part(`rule ${rule.name}`, check, 'check');
  };
  at.at('rules').mapInParts(rules, checkOne, 'check');
  checkAutogenAnnotation(policy, location);
  refuseSettings(policy, location);
}

function checkRule(rule: ClassicRule, location: SourceLocation): void {
  const types = RULE_FIELDS.filter((type) => Object.keys(rule[type] ?? {}).length > 0);
  if (types.length !== 1) {
    location.error(
      `${types.length === 0 ? 'No operation' : 'Multiple operations'} defined in the rule '${rule.name}': it takes one of ${RULE_FIELDS.join(', ')}`,
    );
  }
  if (rule.celPreconditions?.length && !rule.validate?.cel) {
    location.at('celPreconditions').error('celPrecondition can only be used with validate.cel', { onKey: true });
  }
  if (rule.generate?.uid) location.at('generate', 'uid').refuse('a new resource cannot be given a uid', 'remove it');
  rule.mutate?.targets?.forEach(({ uid }, index) => {
    if (uid)
      location
        .at('mutate', 'targets', index, 'uid')
        .error('a target cannot be chosen by uid', { fix: 'use a precondition on target.metadata.uid' });
  });
  checkOverrides(rule.validate?.failureActionOverrides, location.at('validate', 'failureActionOverrides'));
  checkMatch(rule.match, location.at('match'));
  if (rule.exclude) checkMatch(rule.exclude, location.at('exclude'));
  if (filtersIn(rule.match).every(isEmpty)) {
    location.at('match').error('match resources not specified', { onKey: true });
  }
}

function checkOverrides(overrides: readonly ActionOverride[] = [], location: SourceLocation): void {
  overrides.forEach(({ namespaceSelector }, index) =>
    compileLabels(namespaceSelector, location.at(index, 'namespaceSelector')),
  );
}

export function checkMatch(block: Match, location: SourceLocation): void {
  if ((block.any?.length || block.all?.length) && !isEmpty({ resources: block.resources })) {
    location.at('resources').error("can't specify any/all together with resources", { onKey: true });
  }
  for (const each of filtersOf(block, location)) checkFilter(each.filter, each.location);
}

function checkFilter({ resources = {}, subjects = [], roles = [] }: ResourceFilter, location: SourceLocation): void {
  if (partsOf(resources).some(({ value }) => typeof value === 'string' && hasVariables(value)))
    location.at('resources').error('variables are not allowed in match or exclude', { onKey: true });
  for (const [index, { kind, namespace }] of subjects.entries()) {
    const at = location.at('subjects', index);
    if (!['User', 'Group', 'ServiceAccount'].includes(kind)) {
      at.at('kind').error("kind must be 'User', 'Group', or 'ServiceAccount'");
    }
    if (kind === 'ServiceAccount' && !namespace) at.error('namespace is required when Kind is ServiceAccount');
  }
  for (const [index, role] of roles.entries()) {
    if (!role.includes(':')) location.at('roles', index).error('Role is expected to be in namespace:name format');
  }
}

function isEmpty({ resources, subjects, roles, clusterRoles }: ResourceFilter): boolean {
  return [resources, subjects, roles, clusterRoles].every((part) => Object.keys(part ?? {}).length === 0);
}

/** Reports an error unless exactly one of the fields is set. */
export function checkExactlyOne<T extends object>(
  spec: T,
  fields: readonly (keyof T & string)[],
  location: SourceLocation,
): void {
  const count = fields.filter((field) => spec[field] !== undefined && spec[field] !== '').length;
  if (count === 0) location.error(`one of ${fields.join(', ')} must be specified`, { onKey: true });
  if (count > 1) location.error(`only one of ${fields.join(', ')} can be specified`, { onKey: true });
}

/** Kyverno warns of the two condition operators that do not say whether they mean any or all. */
export function deprecationsIn(value: Json | undefined): string[] {
  if (typeof value !== 'object' || value === null) return [];
  // A label selector has these operators too, but with `values`.
  const name = isObject(value) && 'key' in value && 'value' in value ? value.operator : undefined;
  if (name !== 'In' && name !== 'NotIn') return [...new Set(Object.values(value).flatMap(deprecationsIn))];
  return [`Operator ${name} has been deprecated and will be removed soon. Use Any${name} or All${name} instead.`];
}
