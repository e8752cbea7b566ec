import type { Resource } from '../../kube/resource.ts';
import { not } from '../cel/logic.ts';
import { contains } from '../cel/tree.ts';
import { failurePolicyOf, metadataFrom, present } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import { objectName } from '../rule/unit.ts';
import type { ValidationDraft } from '../validate/draft.ts';
import { validationFields } from '../validate/write.ts';

const API = 'admissionregistration.k8s.io/v1';

/** A ValidatingAdmissionPolicy and its binding. Exceptions become conditions. */
export function writeAdmissionPolicy(draft: ValidationDraft): Resource[] {
  const { unit, env, enforces } = draft;
  if (unit.policy.spec.admission === false) refuse('a policy that is only for scans', ['spec', 'admission']);
  const exempt = draft.exemptions.map(({ exception, holds }) => ({
    name: objectName('unless', exception.metadata?.name ?? ''),
    holds: not(holds),
  }));
  const conditions = [...draft.conditions, ...exempt];
  const expressions = [
    ...conditions.map(({ holds }) => holds),
    ...draft.checks.flatMap(({ holds, message }) => [holds, message]),
  ];
  if (expressions.some((cel) => contains(cel, (node) => node.op === 'call' && node.name === 'flatten'))) {
    refuse('a list made from nested lists, which the API server cannot flatten');
  }
  const name = env.namespace ? objectName(env.namespace, draft.name) : draft.name;
  const { paramKind, paramRef } = unit.rule.validate?.cel ?? {};
  const matchResources = env.namespace
    ? { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': env.namespace } } }
    : undefined;
  const spec = present({
    failurePolicy: failurePolicyOf(unit.policy),
    paramKind,
    ...validationFields({ ...draft, conditions }),
  });
  return [
    { apiVersion: API, kind: 'ValidatingAdmissionPolicy', metadata: metadataFrom(unit.policy, name), spec },
    {
      apiVersion: API,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: present({ name: `${name}-binding`, labels: unit.policy.metadata?.labels }),
      spec: present({
        policyName: name,
        validationActions: enforces ? ['Deny'] : ['Audit', 'Warn'],
        paramRef,
        matchResources,
      }),
    },
  ];
}
