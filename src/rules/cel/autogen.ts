import type { MatchResources } from '../../policy/types.ts';
import { isEmptySelector } from '../../kube/selector.ts';
import { isObject, type Json, type JsonObject } from '../../values/json.ts';

interface PodPolicySpec {
  readonly matchConstraints?: MatchResources;
  readonly autogen?: { readonly podControllers?: { readonly controllers?: readonly string[] } };
}

export interface Variant<Spec> {
  readonly spec: Spec;
  /** Its entry in the policy's `status.autogen.configs`. The policy as written has none. */
  readonly autogen?: JsonObject;
}

const FAMILIES = [
  {
    name: 'defaults',
    template: 'spec.template',
    controllers: [
      { group: 'apps', version: 'v1', resource: 'daemonsets', kind: 'DaemonSet' },
      { group: 'apps', version: 'v1', resource: 'deployments', kind: 'Deployment' },
      { group: 'apps', version: 'v1', resource: 'replicasets', kind: 'ReplicaSet' },
      { group: 'apps', version: 'v1', resource: 'statefulsets', kind: 'StatefulSet' },
      { group: 'batch', version: 'v1', resource: 'jobs', kind: 'Job' },
    ],
  },
  {
    name: 'cronjobs',
    template: 'spec.jobTemplate.spec.template',
    controllers: [{ group: 'batch', version: 'v1', resource: 'cronjobs', kind: 'CronJob' }],
  },
];

/**
 * The spec as written and, if it is about Pods alone, one more for each family of Pod controllers. `rewrite` is given
 * the path of the family's Pod template.
 */
export function withAutogen<Spec extends PodPolicySpec>(
  spec: Spec,
  rewrite: (spec: Spec, template: string) => Spec = rewritePodPaths,
): Variant<Spec>[] {
  const constraints = spec.matchConstraints;
  if (!constraints || !isAboutPodsAlone(constraints)) return [{ spec }];
  const wanted = spec.autogen?.podControllers?.controllers;
  const operations = constraints.resourceRules?.[0]?.operations ?? [];
  const { namespaceSelector } = constraints;
  const derived = FAMILIES.flatMap(({ name, template, controllers }) => {
    const targets = controllers.filter(({ resource }) => wanted?.includes(resource) ?? true);
    if (targets.length === 0) return [];
    const resourceRules = [...new Set(targets.map(({ group }) => group))].map((group) => ({
      apiGroups: [group],
      apiVersions: ['v1'],
      operations,
      resources: targets.filter((target) => target.group === group).map(({ resource }) => resource),
    }));
    const matchConstraints = { resourceRules, ...(namespaceSelector && { namespaceSelector }) };
    const variant = { ...rewrite(spec, template), matchConstraints };
    return [{ spec: variant, autogen: { [name]: { spec: variant as unknown as JsonObject, targets } } }];
  });
  return [{ spec }, ...derived];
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

// A Pod template has no namespace. Messages are rewritten along with expressions, as in Kyverno.
const POD_PATH = /(object|oldObject)\.(spec|metadata)(?!\.namespace\b)/g;

function rewritePodPaths<Spec>(spec: Spec, template: string): Spec {
  const rewrite = (value: Json): Json => {
    if (typeof value === 'string') return value.replaceAll(POD_PATH, `$1.${template}.$2`);
    if (Array.isArray(value)) return value.map(rewrite);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, rewrite(item)]));
  };
  return rewrite(spec as Json) as Spec;
}
