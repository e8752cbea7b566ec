import type { Metadata } from '../../kube/resource.ts';
import { anything, choice, integer, list, object, text, textMap, texts, time, type Typed } from './builder.ts';

const metadata: Typed<Metadata> = {
  type: 'object',
  description: 'Standard object metadata.',
  properties: {
    name: text('The name of the object.'),
    generateName: text('A prefix from which the API server makes a name.'),
    namespace: text('The namespace of the object.'),
    labels: textMap('Labels.'),
    annotations: textMap('Annotations.'),
    finalizers: texts('What must finish before the object is deleted.'),
    ownerReferences: anything('The objects that own this one.'),
    ...Object.fromEntries(
      [
        'uid',
        'resourceVersion',
        'generation',
        'selfLink',
        'creationTimestamp',
        'deletionTimestamp',
        'deletionGracePeriodSeconds',
        'managedFields',
      ].map((name) => [name, anything('Set by the API server.')]),
    ),
  },
};

export const objectFields = {
  apiVersion: text('The API group and version.'),
  kind: text('The kind of object.'),
  metadata,
};

export const labelSelector = object('Selects by label.', {
  matchLabels: textMap('Labels that must all be present.'),
  matchExpressions: list(
    'Requirements that must all hold.',
    object(
      'A requirement on one label.',
      {
        key: text('The label.'),
        operator: text('In, NotIn, Exists or DoesNotExist.'),
        values: texts('For In and NotIn.'),
      },
      { required: ['key', 'operator'] },
    ),
  ),
});

export const statusConditions = list(
  'The latest observations.',
  object(
    'One aspect of the state.',
    {
      type: text('The aspect, such as Ready.'),
      status: choice('Whether it holds.', ['True', 'False', 'Unknown']),
      reason: text('The cause, in one word.'),
      message: text('The cause, for people.'),
      lastTransitionTime: time('When the status last changed.'),
      observedGeneration: integer('The generation that was observed.'),
    },
    { required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'] },
  ),
);

export const failurePolicy = choice('Whether an error denies the request. Fail by default.', ['Ignore', 'Fail']);

export const timeoutSeconds = integer('How long the API server waits for the webhook, from 1 to 30 seconds.');

export const deletionFields = {
  schedule: text('When to run, in cron syntax.'),
  deletionPropagationPolicy: choice('What happens to dependents.', ['Foreground', 'Background', 'Orphan']),
};

export const lastExecutionTime = time('When the policy last ran.');
