import { about, anything, choice, either, flag, list, object, text, type InferFields, type Typed } from './builder.ts';
import { conditions } from './conditions.ts';
import { context } from './context.ts';
import { labelSelector } from './kubernetes.ts';
import { loopFields } from './validate.ts';

export const resourceFields = {
  apiVersion: text('The API group and version of the resource.'),
  kind: text('Its kind.'),
  name: text('Its name.'),
  namespace: text('Its namespace.'),
  uid: text('Its UID.'),
};

const patchFields = {
  patchStrategicMerge: anything('A partial resource to merge in, with anchors.'),
  patchesJson6902: text('A JSON Patch, as YAML text.'),
};

const foreachFields = {
  ...loopFields,
  ...patchFields,
  order: choice('The order of the items.', ['Ascending', 'Descending']),
};

export type MutateForeach = InferFields<typeof foreachFields> & { foreach?: MutateForeach[] };

const foreach: Typed<MutateForeach[]> = list(
  'Changes for each item of a list.',
  object('A loop.', { ...foreachFields, foreach: either<MutateForeach[]>('Nested loops.', () => [foreach]) }),
);

export const mutateTarget = object('Existing resources to change.', {
  ...resourceFields,
  selector: labelSelector,
  context,
  preconditions: about('A target is skipped unless these hold.', conditions),
});

export const mutateExistingOnPolicyUpdate = flag('Whether targets are changed when the policy is created or updated.');

export const mutate = object('Changes the resource, or other resources.', {
  ...patchFields,
  foreach,
  targets: list('Existing resources to change instead of the one in the request.', mutateTarget),
  mutateExistingOnPolicyUpdate,
});
