import { matchConditions, validations } from './admission.ts';
import { about, choice, flag, list, object, text, textMap, texts, time } from './builder.ts';
import { currentConditions } from './conditions.ts';
import { objectFields } from './kubernetes.ts';
import { match } from './match.ts';
import { podSecurityExclusion } from './validate.ts';

const classicSpec = object(
  'The exception.',
  {
    exceptions: list(
      'The rules that are lifted.',
      object(
        'Rules of one policy.',
        { policyName: text('The policy, as name or namespace/name.'), ruleNames: texts('Its rules, with wildcards.') },
        { required: ['policyName', 'ruleNames'] },
      ),
    ),
    match,
    conditions: currentConditions,
    background: flag('Whether it applies in scans too. True by default.'),
    podSecurity: list('Lifts only these Pod Security controls.', podSecurityExclusion),
  },
  { required: ['exceptions', 'match'] },
);

export const classicException = object(
  'Exempts resources from rules of a ClusterPolicy or Policy.',
  { ...objectFields, spec: classicSpec },
  { required: ['spec'] },
);

const celSpec = object(
  'The exception.',
  {
    policyRefs: list(
      'The policies that are lifted.',
      object('A policy.', { name: text('Its name.'), kind: text('Its kind.') }, { required: ['name', 'kind'] }),
    ),
    matchConditions: about('CEL conditions that must all hold for a resource to be exempt.', matchConditions),
    validations: about('Compensating controls, which a resource must pass to be exempt.', validations),
    images: texts('Given to the policy as exceptions.allowedImages.'),
    allowedValues: texts('Given to the policy as exceptions.allowedValues.'),
    expiresAt: time('When the exception stops applying.'),
    reportResult: choice('The result of an exempt resource.', ['skip', 'pass'], 'skip'),
    properties: textMap('Notes on the exception, such as a ticket.'),
    evaluationMode: text('Limits it to policies in this mode: Kubernetes, JSON, HTTP or Envoy.'),
  },
  { required: ['policyRefs'] },
);

export const celException = object(
  'Exempts resources from CEL policies.',
  { ...objectFields, spec: celSpec },
  { required: ['spec'] },
);
