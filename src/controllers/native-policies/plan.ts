import { withUniqueNames } from '../../convert/native/cel-exceptions.ts';
import { checkNativeSources, explaining, type NativeSources } from '../../convert/native/translate.ts';
import { Refusal, refuse } from '../../convert/refusal.ts';
import { ruleListsRow } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import type { ValidatingAdmissionPolicy } from '../../policy/types.ts';
import { type JsonObject, objectAt } from '../../values/json.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { type ClusterSettings, isOnlyForNamingRules, namesKind } from '../settings/settings.ts';
import { bypassConditions, bypassedResources } from './bypass.ts';

const PREFIXES: Readonly<Record<string, string>> = {
  ClusterPolicy: 'cpol',
  ValidatingPolicy: 'vpol',
  MutatingPolicy: 'mpol',
};
/** The API server runs no native policy on these, though it calls webhooks. */
const EXEMPT_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];

export interface NativePlanInputs extends NativeSources {
  readonly settings: ClusterSettings;
  /** The value of the label that says who manages an object. */
  readonly manager: string;
}

/** Each policy is followed by its binding. There are none if there is a refusal. */
export interface NativePlan {
  readonly objects: readonly Resource[];
  readonly refusal?: string;
}

/** Gives the native form of the whole policy, or a refusal if any part has none. */
export async function planNative(sources: NativePlanInputs, translate: Host['translateToNative']): Promise<NativePlan> {
  try {
    checkNativeSources(sources);
    return { objects: asManaged(await translate(sources), sources) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { objects: [], refusal: error.message };
  }
}

function asManaged(resources: readonly Resource[], sources: NativePlanInputs): Resource[] {
  const { policy, discovery, settings, manager } = sources;
  const { apiVersion = '', uid = '' } = referenceTo(policy.document.value);
  // We do not copy the source's labels, because a GitOps tool would take the object for its own and prune it.
  const managed = (resource: Resource, fields: JsonObject): Resource => ({
    ...resource,
    metadata: {
      name: `${PREFIXES[policy.kind]}-${resource.metadata?.name}`,
      labels: { 'app.kubernetes.io/managed-by': manager },
      ownerReferences: [{ apiVersion, kind: policy.kind, name: policy.name, uid }],
    },
    spec: { ...objectAt(resource, 'spec'), ...fields },
  });
  return resources.flatMap((resource, index) => {
    const binding = resources[index + 1];
    if (!binding || index % 2 === 1) return [];
    const { matchConstraints, matchConditions = [] } = (resource as ValidatingAdmissionPolicy).spec;
    const rules = matchConstraints?.resourceRules ?? [];
    const exempt = rules.flatMap(({ apiGroups = [] }) => apiGroups).find((group) => EXEMPT_GROUPS.includes(group));
    if (exempt) refuse(`the API server runs no native policy on ${exempt}`);
    const reached = discovery.resources.filter((row) => rules.some((rule) => ruleListsRow(rule, row)));
    // The binding leaves a filtered kind out whole, and the webhook still runs a rule that names it.
    const named = reached.find(
      (row) =>
        isOnlyForNamingRules(settings, row, row.subresource) && policy.rules.some((rule) => namesKind(rule, row)),
    );
    if (named) refuse(`the default resourceFilters let only the webhook judge the kind ${named.kind}`);
    const bypasses = policy.asksForNative === 'annotation' ? explaining(() => bypassConditions(settings, reached)) : [];
    const conditions = withUniqueNames([...matchConditions, ...bypasses]);
    const native = managed(resource, conditions.length > 0 ? { matchConditions: conditions } : {});
    const matchResources = bypassedResources(settings, reached) as JsonObject;
    return [native, managed(binding, { policyName: native.metadata?.name ?? '', matchResources })];
  });
}
