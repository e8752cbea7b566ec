import { anything, object } from './builder.ts';
import { objectFields } from './kubernetes.ts';

export const updateRequest = object('Pending work of a generate rule, or of a mutate rule with targets.', {
  ...objectFields,
  spec: { type: 'object', ...anything('The policy, the trigger and the request.') },
  status: { type: 'object', ...anything('How far the work has come.') },
});
