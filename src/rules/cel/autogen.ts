// Autogen for the CEL kinds: a policy about Pods alone also covers the workloads that make Pods.
import { guessPlural } from '../../kube/plural.ts';
import { isEmptySelector } from '../../kube/selector.ts';
import type { MatchResources } from '../../policy/types.ts';
import type { Rule } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { groupBy } from '../../values/group-by.ts';
import type { Json, JsonObject } from '../../values/json.ts';
import { mapLeaves } from '../../values/json/walk.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { onCompleteTemplate, onEachPod } from '../pod-templates.ts';

interface PodPolicySpec {
  readonly matchConstraints?: MatchResources;
  readonly autogen?: {
    readonly podControllers?: { readonly enabled?: boolean; readonly controllers?: readonly string[] };
  };
}

export interface Variant<Spec> {
  readonly spec: Spec;
  /** This is the variant's entry in the policy's `status.autogen.configs`. The policy as written has none. */
  readonly autogen?: JsonObject;
  /** Whether it is for custom workloads. Their templates are found at run time, so its text is not rewritten. */
  readonly isCustom?: boolean;
}

type Workload = { readonly group: string; readonly version: string; readonly resource: string; readonly kind?: string };

export const CUSTOM_FAMILY = 'custom';

const FAMILIES = [
  {
    name: 'defaults',
    template: 'spec.template',
    workloads: [
      { group: 'apps', version: 'v1', resource: 'daemonsets', kind: 'DaemonSet' },
      { group: 'apps', version: 'v1', resource: 'deployments', kind: 'Deployment' },
      { group: 'apps', version: 'v1', resource: 'replicasets', kind: 'ReplicaSet' },
      { group: 'apps', version: 'v1', resource: 'statefulsets', kind: 'StatefulSet' },
      { group: 'batch', version: 'v1', resource: 'jobs', kind: 'Job' },
      { group: '', version: 'v1', resource: 'replicationcontrollers', kind: 'ReplicationController' },
    ],
  },
  {
    name: 'cronjobs',
    template: 'spec.jobTemplate.spec.template',
    workloads: [{ group: 'batch', version: 'v1', resource: 'cronjobs', kind: 'CronJob' }],
  },
];

const BUILT_IN: readonly Workload[] = FAMILIES.flatMap(({ workloads }) => workloads);
// As in Kyverno, a ReplicationController is covered only where a policy names it.
const BY_DEFAULT = BUILT_IN.filter(({ group }) => group !== '');
const QUALIFIED_NAME = /^([a-z0-9-]+)\.(v\d+(?:(?:alpha|beta)\d+)?)\.([a-z0-9.-]+)$/;
const NEEDS_NO_VARIANT = /^(?:none|pods?)$/i;

/**
 * The spec as written and, if it is about Pods alone, one more for each family of workloads. `rewrite` is given the
 * path of the family's Pod template.
 */
export function withAutogen<Spec extends PodPolicySpec>(
  spec: Spec,
  rewrite: (spec: Spec, template: string) => Spec = rewriteAll,
): Variant<Spec>[] {
  const constraints = spec.matchConstraints;
  if (!constraints || !isAboutPodsAlone(constraints)) return [{ spec }];
  const wanted = controllersIn(spec.autogen)?.flatMap((name) => workloadNamed(name) ?? []) ?? BY_DEFAULT;
  const operations = constraints.resourceRules?.[0]?.operations ?? [];
  const { namespaceSelector } = constraints;
  const variantFor = (name: string, targets: Workload[], template?: string): Variant<Spec>[] => {
    if (targets.length === 0) return [];
    const resourceRules = [...groupBy(targets, ({ group, version }) => `${group}/${version}`).values()].map((same) => ({
      apiGroups: [same[0]?.group],
      apiVersions: [same[0]?.version],
      operations,
      resources: same.map(({ resource }) => resource),
    }));
    const matchConstraints = { resourceRules, ...(namespaceSelector && { namespaceSelector }) };
    const derived = { ...(template ? rewrite(spec, template) : spec), matchConstraints };
    const autogen = { [name]: { spec: derived as unknown as JsonObject, targets } };
    return [{ spec: derived, autogen, isCustom: !template }];
  };
  return [
    { spec },
    ...FAMILIES.flatMap(({ name, template, workloads }) =>
      variantFor(
        name,
        workloads.filter((each) => wanted.includes(each)),
        template,
      ),
    ),
    ...variantFor(
      CUSTOM_FAMILY,
      wanted.filter((each) => !BUILT_IN.includes(each)),
    ),
  ];
}

/** Adapts what was compiled from a variant's spec to the workloads that the variant is for. */
export function runVariant({ autogen, isCustom }: Variant<unknown>, run: Rule['run']): Rule['run'] {
  if (!autogen) return run;
  return isCustom ? onEachPod(run) : onCompleteTemplate(run);
}

/** Refuses a list of controllers that would not be carried out. `location` is that of the spec. */
export function checkControllers(
  { autogen, matchConstraints = {} }: PodPolicySpec,
  location: SourceLocation,
  isOnRequests: boolean,
): void {
  const names = controllersIn(autogen) ?? [];
  const at = location.at('autogen', 'podControllers', 'controllers');
  for (const [index, name] of names.entries()) {
    if (workloadNamed(name) || NEEDS_NO_VARIANT.test(name)) continue;
    const plurals = BUILT_IN.map(({ resource }) => resource);
    at.at(index).refuse(
      `"${name}" names no Pod controller`,
      didYouMean(name, plurals) ??
        'name a custom workload as resource.version.group, such as rollouts.v1alpha1.argoproj.io',
    );
  }
  const workloads = names.flatMap((name) => workloadNamed(name) ?? []);
  if (workloads.length === 0) return;
  if (!isOnRequests)
    return at.refuse(
      'autogen does not apply to a policy about payloads or about other targets',
      'remove these controllers',
    );
  if (isAboutPodsAlone(matchConstraints)) return;
  const matched = (matchConstraints.resourceRules ?? []).flatMap(({ resources }) => resources ?? []);
  const missed = workloads.filter(({ resource }) => !matched.includes(resource) && !matched.includes('*'));
  if (missed.length === 0) return;
  const message = `autogen cannot cover ${missed.map(({ resource }) => resource).join(', ')}, since the policy is not about Pods alone`;
  const fix =
    'match only v1 pods, with no resourceNames, objectSelector or excludeResourceRules, or remove these controllers';
  // A policy that matches its controllers by itself does not rely on autogen, and merely repeats them here.
  if (missed.length < workloads.length && missed.every((each) => BUILT_IN.includes(each))) at.warn(message, { fix });
  else at.refuse(message, fix);
}

/** Gives undefined where the policy leaves the choice to the default. `enabled: false` overrides a list. */
function controllersIn({ podControllers }: PodPolicySpec['autogen'] = {}): readonly string[] | undefined {
  return podControllers?.enabled === false ? [] : podControllers?.controllers;
}

/** Reads `deployments`, `Deployment` or `rollouts.v1alpha1.argoproj.io`. */
function workloadNamed(name: string): Workload | undefined {
  const [, resource, version, group] = QUALIFIED_NAME.exec(name) ?? [];
  if (!resource || !version || !group) {
    return BUILT_IN.find((each) => each.resource === (name === each.kind ? guessPlural(name) : name));
  }
  return BUILT_IN.find((each) => each.resource === resource && each.group === group) ?? { group, version, resource };
}

function isAboutPodsAlone({ resourceRules = [], excludeResourceRules, objectSelector }: MatchResources): boolean {
  const [rule] = resourceRules;
  if (!rule || resourceRules.length > 1 || excludeResourceRules?.length || !isEmptySelector(objectSelector))
    return false;
  const isOnly = (names: string[] | undefined, name: string): boolean => names?.length === 1 && names[0] === name;
  return (
    !rule.resourceNames?.length &&
    isOnly(rule.apiGroups, '') &&
    isOnly(rule.apiVersions, 'v1') &&
    isOnly(rule.resources, 'pods')
  );
}

/** Matches a field however CEL spells it: `.spec`, `.?spec` or `['spec']`. */
const field = (names: string): string => String.raw`(?:\s*\.\??(?:${names})\b|\[\??['"](?:${names})['"]\])`;

// A Pod's name and namespace are taken from its workload, since a template has neither.
const POD_PATH = new RegExp(
  String.raw`\b(?:object|oldObject)(?=${field('spec')}|${field('metadata')}(?!${field('name|namespace')}))`,
  'g',
);

/** Points each mention of the Pod's spec and metadata in CEL text at the template. */
export function pointAtTemplate(source: string, template: string): string {
  return source.replaceAll(POD_PATH, `$&.${template}`);
}

/** As in Kyverno, messages are rewritten along with expressions. */
function rewriteAll<Spec>(spec: Spec, template: string): Spec {
  return mapLeaves(spec as Json, (leaf) => (typeof leaf === 'string' ? pointAtTemplate(leaf, template) : leaf)) as Spec;
}
