import { NAMESPACE_LABEL, type Resource } from '../../kube/resource.ts';
import type { JsonObject } from '../../values/json.ts';
import { failurePolicyOf, metadataFrom } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { refuseIfExpiring, unlessExempt } from '../rule/exceptions.ts';
import { objectName, type Unit } from '../rule/unit.ts';
import type { ValidationDraft } from '../validate/draft.ts';
import { validationFields } from '../validate/write.ts';
import { narrow } from './narrow.ts';
import { policyAndBinding } from './pair.ts';

/** Writes a ValidatingAdmissionPolicy and its binding. Exceptions become exclusions. */
export function writeAdmissionPolicy(whole: ValidationDraft): Resource[] {
  const { unit, env, enforces } = whole;
  refuseIfOnlyForScans(unit);
  whole.exemptions.forEach(refuseIfExpiring);
  const draft = narrow(whole);
  const exempt = draft.exemptions.map(unlessExempt);
  const { paramKind, paramRef } = unit.rule.validate?.cel ?? {};
  return policyAndBinding({
    kind: 'ValidatingAdmissionPolicy',
    metadata: metadataOf({ ...unit, name: draft.name }, env),
    spec: {
      failurePolicy: failurePolicyOf(unit.policy),
      paramKind,
      ...validationFields({ ...draft, conditions: [...draft.conditions, ...exempt] }),
    },
    binding: {
      validationActions: enforces ? ['Deny'] : ['Audit', 'Warn'],
      // The API server requires the action, and a classic rule without it denies.
      paramRef: paramRef && { parameterNotFoundAction: 'Deny', ...paramRef },
      matchResources: ownNamespace(env),
    },
  });
}

/** Writes a MutatingAdmissionPolicy and its binding, in the version that the catalog's cluster prefers. */
export function writeMutatingAdmissionPolicy(unit: Unit, env: Environment, fields: JsonObject): Resource[] {
  refuseIfOnlyForScans(unit);
  const kind = 'MutatingAdmissionPolicy';
  return policyAndBinding({
    kind,
    version: env.catalog.discovery.findKind({ kind })?.version ?? 'v1beta1',
    metadata: metadataOf(unit, env),
    spec: { failurePolicy: failurePolicyOf(unit.policy), reinvocationPolicy: 'Never', ...fields },
    binding: { matchResources: ownNamespace(env) },
  });
}

function refuseIfOnlyForScans({ policy }: Unit): void {
  if (policy.spec.admission === false) refuse('a policy that is only for scans', ['spec', 'admission']);
}

/** Native policies are cluster-wide, so the name of one that comes from a Policy starts with its namespace. */
function metadataOf({ policy, name }: Unit, { namespace }: Environment): JsonObject {
  if (namespace && !policy.metadata?.namespace)
    refuse('a Policy with no metadata.namespace, since its binding must name the namespace', ['metadata']);
  return metadataFrom(policy, namespace ? objectName(namespace, name) : name);
}

function ownNamespace({ namespace }: Environment): JsonObject | undefined {
  return namespace ? { namespaceSelector: { matchLabels: { [NAMESPACE_LABEL]: namespace } } } : undefined;
}
