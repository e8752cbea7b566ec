import { auditAnnotations, paramKind, paramRef, validations, variables } from './admission.ts';
import {
  about,
  anything,
  choice,
  either,
  flag,
  list,
  object,
  text,
  texts,
  type InferFields,
  type Typed,
} from './builder.ts';
import { conditions, deny } from './conditions.ts';
import { context } from './context.ts';
import { labelSelector } from './kubernetes.ts';
import { attestors, failureAction } from './verify-images.ts';

const CONTROLS = [
  'HostProcess',
  'Host Namespaces',
  'Privileged Containers',
  'Capabilities',
  'HostPath Volumes',
  'Host Ports',
  'AppArmor',
  'SELinux',
  '/proc Mount Type',
  'Seccomp',
  'Sysctls',
  'Volume Types',
  'Privilege Escalation',
  'Running as Non-root',
  'Running as Non-root user',
] as const;

const POD_SECURITY_VERSIONS = [...Array.from({ length: 16 }, (_, at) => `v1.${19 + at}`), 'latest'];

export const podSecurityExclusion = object(
  'A control that is not enforced.',
  {
    controlName: choice('The control.', CONTROLS),
    images: texts('Only for containers with these images, with wildcards.'),
    restrictedField: text('Only for this field.'),
    values: texts('Only for these values of the field.'),
  },
  { required: ['controlName'] },
);

export const podSecurity = object('A Pod Security Standard.', {
  level: choice('The level.', ['privileged', 'baseline', 'restricted']),
  version: choice('The Kubernetes version that defines it.', POD_SECURITY_VERSIONS),
  exclude: list('Controls that are not enforced.', podSecurityExclusion),
});

export const celValidation = object('CEL checks.', {
  expressions: validations,
  variables,
  auditAnnotations,
  paramKind,
  paramRef,
  generate: flag('Whether to write a ValidatingAdmissionPolicy for the rule.', false),
});

export const manifests = object('A check of the signature on the manifest.', {
  attestors,
  annotationDomain: text('The domain of the signature annotations.'),
  repository: text('Where the signed bundle is kept.'),
  dryRun: object('Compares with the result of a dry run.', {
    enable: flag('Whether to.'),
    namespace: text('Where to run it.'),
  }),
  ignoreFields: list(
    'Fields that may differ from what was signed.',
    object('Fields of some objects.', {
      fields: texts('Dotted paths.'),
      objects: list(
        'The objects.',
        object('Selects objects.', {
          group: text('The API group.'),
          version: text('The API version.'),
          kind: text('The kind.'),
          name: text('The name.'),
          namespace: text('The namespace.'),
        }),
      ),
    }),
  ),
});

export const ACTION_SPELLINGS = ['Audit', 'Enforce', 'audit', 'enforce'] as const;

export const actionOverride = object('The action in some namespaces.', {
  action: choice('The action.', ACTION_SPELLINGS),
  namespaces: texts('Namespaces, with wildcards.'),
  namespaceSelector: labelSelector,
});

export const actionOverrides = list('Other actions for some namespaces.', actionOverride);

export const loopFields = {
  list: text('A JMESPath query that gives the items. Each is the variable element in turn.'),
  context,
  preconditions: about('An item is skipped unless these hold.', conditions),
};

const checkFields = {
  pattern: anything('What the resource must look like.'),
  anyPattern: anything('Patterns of which one must match.'),
  deny,
};

const foreachFields = {
  ...loopFields,
  ...checkFields,
  elementScope: flag('Whether patterns apply to the item rather than the resource.'),
};

export type ValidateForeach = InferFields<typeof foreachFields> & { foreach?: ValidateForeach[] };

const foreach: Typed<ValidateForeach[]> = list(
  'Checks on each item of a list.',
  object('A loop.', { ...foreachFields, foreach: either<ValidateForeach[]>('Nested loops.', () => [foreach]) }),
);

export const validate = object('Checks the resource.', {
  message: text('What to say on failure.'),
  failureAction,
  failureActionOverrides: actionOverrides,
  allowExistingViolations: flag('Whether an update may keep a violation that the old object had.', true),
  ...checkFields,
  foreach,
  podSecurity,
  cel: celValidation,
  manifests,
  assert: anything('An assertion tree.'),
});
