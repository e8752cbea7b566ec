import { about, choice, flag, integer, list, object, text, textMap } from './builder.ts';
import { labelSelector, objectFields } from './kubernetes.ts';
import { resourceFields } from './mutate.ts';

const result = choice('The verdict.', ['pass', 'fail', 'warn', 'error', 'skip']);
const source = text('The engine that gave the results.');

const objectReference = object('A resource.', {
  ...resourceFields,
  resourceVersion: text('Its version.'),
  fieldPath: text('A part of it.'),
});

export const reportResult = object(
  'The result of one rule.',
  {
    policy: text('The policy.'),
    rule: text('The rule.'),
    result,
    message: text('The cause, for people.'),
    source,
    category: text('The category of the policy.'),
    severity: choice('The severity of the policy.', ['critical', 'high', 'medium', 'low', 'info']),
    scored: flag('Whether a failure counts.'),
    properties: textMap('More detail.'),
    resources: list('The resources that were judged.', objectReference),
    resourceSelector: about('The resources that were judged, by label.', labelSelector),
    timestamp: object(
      'When the result was found.',
      {
        seconds: integer('Seconds since 1970.', { format: 'int64' }),
        nanos: integer('Nanoseconds past that.', { format: 'int32' }),
      },
      { required: ['seconds', 'nanos'] },
    ),
  },
  { required: ['policy'] },
);

const reportFields = {
  ...objectFields,
  scope: about('The resource that the report is about.', objectReference),
  scopeSelector: about('The resources that the report is about, by label.', labelSelector),
  results: list('The results.', reportResult),
  summary: object('How many results have each verdict.', {
    pass: integer('Passed.'),
    fail: integer('Failed.'),
    warn: integer('Failed, and not scored.'),
    error: integer('Could not be evaluated.'),
    skip: integer('Skipped.'),
  }),
};

export const policyReport = object('The results of policies on a resource.', reportFields);

export const openReport = object('The results of policies on a resource.', {
  ...reportFields,
  source,
  configuration: object('What the report holds.', {
    limits: object('Bounds on the results.', {
      maxResults: integer('The most results.'),
      statusFilter: list('The verdicts that are listed.', result),
    }),
  }),
});
