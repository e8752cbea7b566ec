import type { Resource } from '../../kube/resource.ts';
import { not } from '../cel/logic.ts';
import { failurePolicyOf, metadataFrom } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import { objectName } from '../rule/unit.ts';
import type { ValidationDraft } from '../validate/draft.ts';
import { validationFields } from '../validate/write.ts';
import { NAMESPACE_LABEL, narrow } from './narrow.ts';
import { policyAndBinding } from './pair.ts';

/** A ValidatingAdmissionPolicy and its binding. Exceptions become exclusions. */
export function writeAdmissionPolicy(whole: ValidationDraft): Resource[] {
  const { unit, env, enforces } = whole;
  if (unit.policy.spec.admission === false) refuse('a policy that is only for scans', ['spec', 'admission']);
  const draft = narrow(whole);
  const exempt = draft.exemptions.map(({ exception, holds }) => ({
    name: objectName('unless', exception.metadata?.name ?? ''),
    holds: not(holds),
  }));
  const { paramKind, paramRef } = unit.rule.validate?.cel ?? {};
  return policyAndBinding({
    kind: 'ValidatingAdmissionPolicy',
    metadata: metadataFrom(unit.policy, env.namespace ? objectName(env.namespace, draft.name) : draft.name),
    spec: {
      failurePolicy: failurePolicyOf(unit.policy),
      paramKind,
      ...validationFields({ ...draft, conditions: [...draft.conditions, ...exempt] }),
    },
    binding: {
      validationActions: enforces ? ['Deny'] : ['Audit', 'Warn'],
      // The API server requires the action, and a classic rule without it denies.
      paramRef: paramRef && { parameterNotFoundAction: 'Deny', ...paramRef },
      matchResources: env.namespace && { namespaceSelector: { matchLabels: { [NAMESPACE_LABEL]: env.namespace } } },
    },
  });
}
