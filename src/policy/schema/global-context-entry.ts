import { flag, integer, list, object, text, time } from './builder.ts';
import { apiCallFields } from './context.ts';
import { objectFields, statusConditions } from './kubernetes.ts';

const spec = object(
  'Where the data comes from.',
  {
    kubernetesResource: object(
      'Resources to watch.',
      {
        group: text('Their API group.'),
        version: text('Their API version.'),
        resource: text('Their plural name.'),
        namespace: text('Their namespace. All by default.'),
      },
      { required: ['version', 'resource'] },
    ),
    apiCall: object('An HTTP request to repeat.', {
      ...apiCallFields,
      refreshInterval: text('How often.', { format: 'duration', default: '10m' }),
      retryLimit: integer('How many times a failed call is tried.', { minimum: 1, default: 3 }),
    }),
    projections: list(
      'Parts of the data, computed once for each refresh.',
      object(
        'One part.',
        {
          name: text('Its name.'),
          jmesPath: text('A JMESPath query.'),
          expression: text('CEL, in which the data is `object`.'),
        },
        { required: ['name'], exactlyOne: ['jmesPath', 'expression'] },
      ),
    ),
  },
  { exactlyOne: ['kubernetesResource', 'apiCall'] },
);

const status = object('The state of the data.', {
  conditions: statusConditions,
  ready: flag('An older form of the Ready condition.'),
  lastRefreshTime: time('When it was last loaded.'),
});

export const globalContextEntry = object(
  'Data that is kept in memory for any policy to read.',
  { ...objectFields, spec, status },
  { required: ['spec'] },
);
