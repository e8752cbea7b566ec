import { about, object } from './builder.ts';
import { currentConditions } from './conditions.ts';
import { context } from './context.ts';
import { deletionFields, lastExecutionTime, objectFields, statusConditions } from './kubernetes.ts';
import { match } from './match.ts';

export const cleanupPolicy = object(
  'Deletes matching resources on a schedule.',
  {
    ...objectFields,
    spec: object(
      'The policy.',
      {
        ...deletionFields,
        match: about('The resources to delete.', match),
        exclude: about('Resources to keep.', match),
        context,
        conditions: currentConditions,
      },
      { required: ['schedule', 'match'] },
    ),
    status: object('What the engine has done.', { conditions: statusConditions, lastExecutionTime }),
  },
  { required: ['spec'] },
);
