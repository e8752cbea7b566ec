import {
  auditAnnotations,
  matchConditions,
  matchResources,
  mutationFields,
  paramKind,
  paramRef,
  validationActions,
  validations,
  variables,
} from './admission.ts';
import { anything, object, text } from './builder.ts';
import { failurePolicy, objectFields } from './kubernetes.ts';

const policyFields = { matchConstraints: matchResources, matchConditions, variables, paramKind, failurePolicy };

const bindingFields = { policyName: text('The policy to enforce.'), paramRef, matchResources };

export const validatingAdmissionPolicy = object(
  "Kubernetes' own CEL checks.",
  {
    ...objectFields,
    spec: object('The policy.', { ...policyFields, validations, auditAnnotations }),
    status: anything('Set by Kubernetes.'),
  },
  { required: ['spec'] },
);

export const validatingAdmissionPolicyBinding = object(
  'Puts a ValidatingAdmissionPolicy into effect.',
  { ...objectFields, spec: object('The binding.', { ...bindingFields, validationActions }) },
  { required: ['spec'] },
);

export const mutatingAdmissionPolicy = object(
  "Kubernetes' own CEL mutations.",
  { ...objectFields, spec: object('The policy.', { ...policyFields, ...mutationFields }) },
  { required: ['spec'] },
);

export const mutatingAdmissionPolicyBinding = object(
  'Puts a MutatingAdmissionPolicy into effect.',
  { ...objectFields, spec: object('The binding.', bindingFields) },
  { required: ['spec'] },
);
