import { convertPolicy } from '../../convert/convert.ts';
import { withUniqueNames } from '../../convert/native/cel-exceptions.ts';
import { nativeMutation, nativeValidation } from '../../convert/native/cel-kinds.ts';
import type { NativeKind } from '../../convert/native/pair.ts';
import { Refusal, refuse } from '../../convert/refusal.ts';
import { compile } from '../../engine/compile.ts';
import { builtinSchema } from '../../kube/builtin.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { dropNulls } from '../../policy/drop-nulls.ts';
import { summarizeDiagnostic } from '../../policy/format-diagnostic.ts';
import type { CelException, MutatingPolicy, ValidatingAdmissionPolicy, ValidatingPolicy } from '../../policy/types.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import type { Exception, Policy } from '../../runtime/rule.ts';
import { type JsonObject, objectAt } from '../../values/json.ts';
import type { ClusterSettings } from '../settings/settings.ts';
import { bypassConditions, bypassedResources, reachedBy } from './bypass.ts';
import { beyondKyverno, isOptedIn, OPT_IN } from './request.ts';

const PREFIXES: Readonly<Record<string, string>> = {
  ClusterPolicy: 'cpol',
  ValidatingPolicy: 'vpol',
  MutatingPolicy: 'mpol',
};
/** The API server runs no native policy on these, though it calls webhooks. */
const EXEMPT_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];

export interface Sources {
  readonly policy: Policy;
  /** Those that name the policy and are in force. */
  readonly exceptions: readonly Exception[];
  readonly discovery: Discovery;
  readonly settings: ClusterSettings;
  /** The value of the label that says who manages an object. */
  readonly manager: string;
}

/** Each policy is followed by its binding. There are none if there is a refusal. */
export interface Plan {
  readonly objects: readonly Resource[];
  readonly refusal?: string;
}

/** All of a policy in native form, or none of it. */
export function planNative(sources: Sources): Plan {
  try {
    return { objects: asManaged(translate(sources), sources) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { objects: [], refusal: error.message };
  }
}

export function nativeKindOf({ kind }: Policy): NativeKind {
  return kind === 'MutatingPolicy' ? 'MutatingAdmissionPolicy' : 'ValidatingAdmissionPolicy';
}

function translate(sources: Sources): readonly Resource[] {
  const { policy, exceptions } = sources;
  if (policy.rules.some((rule) => rule.broken)) refuse('the policy is invalid');
  if (policy.namespace) refuse('a namespaced policy cannot own a cluster-wide one');
  if (!policy.admission || policy.payloadMode) refuse('the policy is not for admission');
  const temporary = exceptions.find(({ expiresAt }) => expiresAt !== undefined);
  if (temporary) refuse(`cannot convert the exception ${temporary.key}, since the API server would not let it expire`);
  const beyond = isOptedIn(policy) ? undefined : beyondKyverno(policy, exceptions);
  if (beyond) refuse(`a policy with ${beyond} needs the annotation ${OPT_IN}: "true"`);
  return policy.language === 'classic' ? translateClassic(sources) : copyCelKind(sources);
}

function translateClassic({ policy, exceptions, discovery }: Sources): readonly Resource[] {
  const other = policy.rules.find(({ phase }) => phase !== 'validate');
  if (other) refuse(`the rule ${other.name} does not only validate`);
  const { resources, diagnostics, translations } = convertPolicy(policy.document, {
    to: 'native',
    exceptions: exceptions.map(({ document }) => document),
    catalog: { discovery, schemaOf: builtinSchema },
    check: isOptedIn(policy),
  });
  const fault = diagnostics.find(({ severity }) => severity === 'error');
  if (fault) refuse(summarizeDiagnostic(fault));
  const unknown = translations.flatMap(({ env }) => env.matched).find(({ row, kind }) => !row && kind !== '*');
  return unknown ? refuse(`the cluster serves no kind ${unknown.kind}`) : resources;
}

function copyCelKind({ policy, exceptions, discovery }: Sources): readonly Resource[] {
  const value = dropNulls(policy.document.value);
  const excepted = exceptions.map(({ document }) => dropNulls(document.value) as CelException);
  const kind = nativeKindOf(policy);
  const { version } = discovery.findKind({ group: NATIVE_GROUP, kind }) ?? refuse(`the cluster does not serve ${kind}`);
  const resources = explaining(() =>
    kind === 'ValidatingAdmissionPolicy'
      ? nativeValidation(value as ValidatingPolicy, excepted)
      : nativeMutation(value as MutatingPolicy, excepted, version),
  );
  const { diagnostics } = compile(resources.map((each) => ({ value: each })));
  const fault = diagnostics.find(({ severity }) => severity === 'error');
  return fault ? refuse(`it uses what only Kyverno's CEL has: ${fault.message}`) : resources;
}

/** A converter's refusal names only the construct. */
function explaining<T>(convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    if (error instanceof Refusal) error.message = `cannot convert ${error.message}`;
    throw error;
  }
}

function asManaged(resources: readonly Resource[], sources: Sources): Resource[] {
  const { policy, discovery, settings, manager } = sources;
  const { apiVersion = '', metadata } = policy.document.value;
  // The source's labels are left behind: a GitOps tool would take what bears them for its own, and prune it.
  const managed = (resource: Resource, fields: JsonObject): Resource => ({
    ...resource,
    metadata: {
      name: `${PREFIXES[policy.kind]}-${resource.metadata?.name}`,
      labels: { 'app.kubernetes.io/managed-by': manager },
      ownerReferences: [{ apiVersion, kind: policy.kind, name: policy.name, uid: metadata?.uid ?? '' }],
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
    const reached = reachedBy(rules, discovery);
    const bypasses = isOptedIn(policy) ? explaining(() => bypassConditions(settings, reached)) : [];
    const conditions = withUniqueNames([...matchConditions, ...bypasses]);
    const native = managed(resource, conditions.length > 0 ? { matchConditions: conditions } : {});
    const matchResources = bypassedResources(settings, reached) as JsonObject;
    return [native, managed(binding, { policyName: native.metadata?.name ?? '', matchResources })];
  });
}
