import {
  auditAnnotations,
  matchConditions,
  matchResources,
  matchResourcesFields,
  mutationFields,
  validationActions,
  validations,
  variables,
} from './admission.ts';
import { about, anything, choice, flag, list, map, object, text, texts, type Typed } from './builder.ts';
import {
  deletionFields,
  failurePolicy,
  lastExecutionTime,
  objectFields,
  statusConditions,
  timeoutSeconds,
} from './kubernetes.ts';

function toggle(description: string, byDefault?: boolean): Typed<{ enabled?: boolean }> {
  return object(description, { enabled: flag('Whether it is on.', byDefault) });
}

const admission = toggle('Applies the policy to admission requests.', true);
const skipBackgroundRequests = flag("Whether the engine's own writes are left alone.", true);
const useServerSideApply = flag('Whether resources are written by server-side apply.');

const evaluationFields = {
  mode: text('What is evaluated: Kubernetes by default, or JSON.'),
  admission,
  background: toggle('Applies the policy to existing resources in scans.', true),
};

export const podControllers = object('Applies a policy on Pods to their controllers too.', {
  enabled: flag('Whether to do so. By default it is done.'),
  controllers: texts('Plural names, such as deployments or rollouts.v1alpha1.argoproj.io.'),
});

const policyFields = {
  matchConstraints: matchResources,
  matchConditions,
  variables,
  auditAnnotations,
  webhookConfiguration: object('How the webhook is registered.', { timeoutSeconds }),
};

export const validatingFields = {
  ...policyFields,
  validations,
  validationActions,
  failurePolicy,
  evaluation: object('When the policy applies.', evaluationFields),
};

const conditionStatus = object('Whether the policy is in effect.', {
  ready: flag('Whether every condition holds.'),
  message: text('Detail for people.'),
  conditions: statusConditions,
});

const derivedTarget = object('A controller.', {
  group: text('Its API group.'),
  version: text('Its API version.'),
  resource: text('Its plural name.'),
  kind: text('Its kind.'),
});

export const status = object('What the engine has made of the policy.', {
  conditionStatus,
  generated: flag('Whether a native policy was written for this one.'),
  autogen: object('What was derived for Pod controllers.', {
    configs: map(
      'The derived policies, by name.',
      object('A derived policy.', { spec: anything('Its text.'), targets: list('What it applies to.', derivedTarget) }),
    ),
  }),
});

const validatingSpec = object('The policy.', {
  ...validatingFields,
  autogen: object('What to derive from the policy.', {
    podControllers,
    validatingAdmissionPolicy: toggle('Writes a ValidatingAdmissionPolicy for it.'),
  }),
});

export const validatingPolicy = object(
  'Checks resources or JSON with CEL.',
  { ...objectFields, spec: validatingSpec, status },
  { required: ['spec'] },
);

const mutatingSpec = object('The policy.', {
  ...policyFields,
  ...mutationFields,
  failurePolicy,
  targetMatchConstraints: object('Existing resources to change instead of the one in the request.', {
    ...matchResourcesFields,
    expression: text('CEL that gives the resources.'),
  }),
  targetMatchConditions: about('CEL conditions that a target must meet.', matchConditions),
  evaluation: object('When the policy applies.', {
    ...evaluationFields,
    mutateExisting: toggle('Changes resources that already exist.', false),
    skipBackgroundRequests,
    useServerSideApply,
  }),
  autogen: object('What to derive from the policy.', {
    podControllers,
    mutatingAdmissionPolicy: toggle('Writes a MutatingAdmissionPolicy for it.'),
  }),
});

export const mutatingPolicy = object(
  'Changes resources with CEL.',
  { ...objectFields, spec: mutatingSpec, status },
  { required: ['spec'] },
);

const generation = object(
  'Resources to create.',
  {
    expression: text('CEL that calls generator.Apply.'),
    template: object(
      'Manifests written out.',
      {
        value: text('YAML text.', { minLength: 1 }),
        interpolate: choice('Whether CEL within the text is evaluated.', ['none', 'cel'], 'none'),
      },
      { required: ['value'] },
    ),
  },
  { exactlyOne: ['expression', 'template'] },
);

const generatingSpec = object(
  'The policy.',
  {
    ...policyFields,
    generate: list('What to create.', generation, { minItems: 1 }),
    useServerSideApply,
    evaluation: object('When the policy applies.', {
      admission,
      generateExisting: toggle('Treats resources that already exist as triggers.', false),
      synchronize: toggle('Keeps what was created equal to its source.', false),
      orphanDownstreamOnPolicyDelete: toggle('Lets what was created outlive the policy.', false),
      skipBackgroundRequests,
    }),
  },
  { required: ['generate'] },
);

export const generatingPolicy = object(
  'Creates resources with CEL.',
  { ...objectFields, spec: generatingSpec, status: object('The state of the policy.', { conditionStatus }) },
  { required: ['spec'] },
);

const deletingSpec = object(
  'The policy.',
  {
    ...deletionFields,
    matchConstraints: about('The resources to delete.', matchResources),
    conditions: about('CEL conditions that must all hold for a resource to be deleted.', matchConditions),
    variables,
  },
  { required: ['schedule'] },
);

export const deletingPolicy = object(
  'Deletes resources chosen with CEL, on a schedule.',
  {
    ...objectFields,
    spec: deletingSpec,
    status: object('What the engine has done.', { conditionStatus, lastExecutionTime }),
  },
  { required: ['spec'] },
);
