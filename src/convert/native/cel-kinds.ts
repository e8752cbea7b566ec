// ValidatingPolicy and MutatingPolicy extend the native kinds, so most of each is copied.
import type { Resource } from '../../kube/resource.ts';
import type { CelException, MutatingPolicy, NamedExpression, ValidatingPolicy } from '../../policy/types.ts';
import { hasJsonPatch, rewriteMutations } from '../../rules/cel/mutate/autogen.ts';
import { namesTargets } from '../../rules/cel/mutate/existing.ts';
import { type Variant, withAutogen } from '../../rules/cel/autogen.ts';
import type { JsonObject } from '../../values/json.ts';
import { metadataFrom, withoutUnset } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import { unusedName, withExceptions } from './cel-exceptions.ts';
import { policyAndBinding } from './pair.ts';
import { enclose, readsAny } from './source.ts';

type ValidatingSpec = ValidatingPolicy['spec'];

/** Writes a policy and a binding, and another pair for each family of Pod controllers. Throws a Refusal. */
export function nativeValidation(policy: ValidatingPolicy, exceptions: readonly CelException[]): Resource[] {
  return nativeVariants(withAutogen(policy.spec)).flatMap((variant) => {
    const spec = withLateConditions(withExceptions(variant.spec, exceptions));
    const { failurePolicy, matchConstraints, matchConditions, variables, auditAnnotations } = spec;
    // The API server takes a message of one line.
    const validations = spec.validations?.map((each) =>
      withoutUnset({ ...each, message: each.message?.replaceAll(/\s*\n\s*(?=\S)/g, ' ') }),
    );
    return policyAndBinding({
      kind: 'ValidatingAdmissionPolicy',
      metadata: metadataOf(policy, variant),
      spec: { failurePolicy, matchConstraints, matchConditions, variables, validations, auditAnnotations },
      binding: { validationActions: spec.validationActions?.length ? spec.validationActions : ['Deny'] },
    });
  });
}

/** Writes MutatingAdmissionPolicies and bindings, in the `version` that the cluster serves. Throws a Refusal. */
export function nativeMutation(
  policy: MutatingPolicy,
  exceptions: readonly CelException[],
  version: string,
): Resource[] {
  const { evaluation, auditAnnotations } = policy.spec;
  if (namesTargets(policy.spec) || evaluation?.mutateExisting?.enabled) refuse('a mutation of existing resources');
  if (evaluation?.useServerSideApply) refuse('useServerSideApply, since the API server will not change atomic fields');
  if (auditAnnotations?.length) refuse('auditAnnotations, which a MutatingAdmissionPolicy does not have');
  // Only the engine can tell whether a JSON Patch may be applied to a template and then to its Pods again.
  const variants = hasJsonPatch(policy.spec) ? [{ spec: policy.spec }] : withAutogen(policy.spec, rewriteMutations);
  return nativeVariants(variants).flatMap((variant) => {
    const spec = withExceptions(variant.spec, exceptions);
    const { failurePolicy, matchConstraints, matchConditions, variables, mutations } = spec;
    const late = matchConditions?.find(needsVariables);
    if (late) refuse(`the condition ${late.name}, since a native one cannot read variables or the namespace`);
    const reinvocationPolicy = spec.reinvocationPolicy || 'Never';
    return policyAndBinding({
      kind: 'MutatingAdmissionPolicy',
      version,
      metadata: metadataOf(policy, variant),
      spec: { failurePolicy, reinvocationPolicy, matchConstraints, matchConditions, variables, mutations },
    });
  });
}

function nativeVariants<Spec>(variants: Variant<Spec>[]): Variant<Spec>[] {
  if (variants.some(({ isCustom }) => isCustom))
    refuse('autogen for a custom workload, whose Pod templates the API server cannot find');
  return variants;
}

function metadataOf(policy: Pick<Resource, 'metadata'>, { autogen = {} }: Variant<unknown>): JsonObject {
  return metadataFrom(policy, [policy.metadata?.name, ...Object.keys(autogen)].join('-'));
}

/** In a match condition the API server has no variables, and `namespaceObject` is always null. */
function needsVariables({ expression }: NamedExpression): boolean {
  return readsAny(expression, ['variables', 'namespaceObject']);
}

function withLateConditions(spec: ValidatingSpec): ValidatingSpec {
  const { matchConditions = [], variables = [] } = spec;
  const late = matchConditions.filter(needsVariables);
  if (late.length === 0) return spec;
  const name = unusedName('applies', variables);
  const guarded = (expression: string, otherwise: string): string =>
    `variables.${name} ? ${enclose(expression)} : ${otherwise}`;
  return {
    ...spec,
    matchConditions: matchConditions.filter((each) => !late.includes(each)),
    variables: [...variables, { name, expression: late.map(({ expression }) => enclose(expression)).join(' && ') }],
    validations: spec.validations?.map((each) => ({ ...each, expression: guarded(each.expression, 'true') })),
    auditAnnotations: spec.auditAnnotations?.map((each) => ({
      ...each,
      valueExpression: guarded(each.valueExpression, "''"),
    })),
  };
}
