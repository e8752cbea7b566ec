import type { Resource } from '../../kube/resource.ts';
import type {
  DeletingPolicy,
  MatchResources,
  MutatingPolicy,
  ValidatingAdmissionPolicy,
  ValidatingPolicy,
} from '../../policy/types.ts';
import { actionsOf } from '../../rules/cel/policy.ts';
import type { JsonPath } from '../../values/json.ts';
import { compileWildcards, type TextMatcher } from '../../values/text/wildcard.ts';
import type { Catalog } from '../catalog.ts';
import { ANY } from '../shapes.ts';
import { celExpressions } from './cel-expressions.ts';
import { narrowingOf, shapesOfMentions, type Outline, type SelectingMention } from './outline.ts';

/** The fields of all the CEL kinds, which never use one name for two things. */
type Spec = Partial<
  ValidatingPolicy['spec'] & MutatingPolicy['spec'] & DeletingPolicy['spec'] & ValidatingAdmissionPolicy['spec']
> & {
  matchResources?: MatchResources;
  evaluationMode?: string;
};

function selectionsOf(
  catalog: Catalog,
  match: MatchResources | undefined,
  key: 'resourceRules' | 'excludeResourceRules',
  path: JsonPath,
): SelectingMention[] {
  return (match?.[key] ?? []).flatMap((rule, ruleIndex) => {
    const { apiGroups = [], apiVersions = [], resources = [], operations = [] } = rule;
    const [inGroups, inVersions] = [allowing(apiGroups), allowing(apiVersions)];
    // A rule pairs every group with every resource. If no pair is known, one with a custom group may still exist.
    const group = apiGroups.find((name) => !catalog.rows.some((row) => row.group === name)) ?? apiGroups[0] ?? '*';
    const narrowing = narrowingOf(rule.resourceNames, match?.namespaceSelector, match?.objectSelector);
    return resources.map((text, index) => {
      const [resource = '', subresource = ''] = text.split('/');
      const names = { group, version: apiVersions[0] ?? '*', kind: '*', resource, subresource };
      const rows = catalog
        .find({ ...names, group: '*', version: '*' })
        .filter((row) => inGroups(row.group) && inVersions(row.version));
      return {
        path: [...path, key, ruleIndex, 'resources', index],
        text,
        names,
        by: 'resource',
        rows,
        operations,
        narrowing,
      } as const;
    });
  });
}

function allowing(names: readonly string[]): TextMatcher {
  return compileWildcards(names.length > 0 ? names : ['*']);
}

/** Outlines a CEL policy, a CEL exception, or a native policy or binding. */
export function outlineCelDocument(catalog: Catalog, { kind = '', spec: value }: Resource): Outline {
  const spec = value as Spec;
  const select = (
    field: 'matchConstraints' | 'targetMatchConstraints' | 'matchResources',
    key: 'resourceRules' | 'excludeResourceRules',
  ): SelectingMention[] => selectionsOf(catalog, spec[field], key, ['spec', field]);
  const selections = select('matchConstraints', 'resourceRules');
  const excluded = select('matchConstraints', 'excludeResourceRules');
  const targets = select('targetMatchConstraints', 'resourceRules');
  const isPayload = (spec.evaluation?.mode ?? spec.evaluationMode ?? 'Kubernetes') !== 'Kubernetes';
  const subject =
    isPayload || spec.targetMatchConstraints?.expression ? ANY : shapesOfMentions(catalog, [...selections, ...targets]);
  const effect = effectOf(spec);
  const isAdmitted = !kind.startsWith('Namespaced') && spec.evaluation?.admission?.enabled !== false;
  // A native policy has no actions of its own: its bindings hold them.
  const denies = kind.endsWith('ValidatingPolicy') && actionsOf(spec.validationActions).deny;
  return {
    path: ['spec'],
    effect,
    selections,
    mentions: [...excluded, ...targets, ...select('matchResources', 'resourceRules')],
    conditional: excluded.length > 0 || narrowingOf(spec.matchConditions, spec.conditions) !== '',
    blocks: isAdmitted && (effect === 'mutate' ? spec.failurePolicy !== 'Ignore' : denies),
    fragments: [],
    queries: [],
    expressions: isPayload ? [] : celExpressions(catalog, value ?? null, ['spec'], subject, spec),
  };
}

function effectOf(spec: Spec): Outline['effect'] {
  if (spec.schedule) return 'delete';
  if (spec.validations) return 'validate';
  return spec.mutations && !spec.targetMatchConstraints ? 'mutate' : 'other';
}
