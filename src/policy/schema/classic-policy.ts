import { matchConditions } from './admission.ts';
import { about, choice, flag, integer, list, map, object, text, textMap, type Infer, type Typed } from './builder.ts';
import { conditions } from './conditions.ts';
import { context } from './context.ts';
import { generate, generateExisting } from './generate.ts';
import { failurePolicy, objectFields, statusConditions, timeoutSeconds } from './kubernetes.ts';
import { ruleMatch } from './match.ts';
import { mutate, mutateExistingOnPolicyUpdate } from './mutate.ts';
import { ACTION_SPELLINGS, actionOverrides, validate } from './validate.ts';
import { imageExtractor, imageVerification } from './verify-images.ts';

/** A rule has exactly one of these. The type checker names what a new one needs: see CONTRIBUTING.md. */
const ruleBodies = {
  validate,
  mutate,
  generate,
  verifyImages: list('Checks of image signatures and attestations.', imageVerification),
};

export type RuleField = keyof typeof ruleBodies;

export const RULE_FIELDS = Object.keys(ruleBodies) as RuleField[];

export const rule = object(
  'One check, change or generation.',
  {
    name: text('Unique within the policy.', { maxLength: 63 }),
    match: ruleMatch,
    exclude: about('Requests to leave out.', ruleMatch),
    context,
    preconditions: about('The rule is skipped unless these hold.', conditions),
    celPreconditions: about('For a CEL rule: it is skipped unless these hold.', matchConditions),
    ...ruleBodies,
    imageExtractors: map('Where images are found, by kind.', list('Places.', imageExtractor)),
    reportProperties: textMap('Added to the results of the rule.'),
    skipBackgroundRequests: flag("Whether the engine's own writes are left alone.", true),
  },
  { required: ['name', 'match'] },
);

// Spelling the rule out a second time would double the size of the CRD.
const derivedRule: Typed<Infer<typeof rule>> = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

const spec = object('The policy.', {
  rules: list('The rules, in order.', rule),
  applyRules: choice('One stops at the first rule that applies. All by default.', ['All', 'One']),
  admission: flag('Whether it applies to admission requests.', true),
  background: flag('Whether it applies to existing resources in scans.', true),
  emitWarning: flag('Whether audited failures and mutations are returned as warnings.', false),
  validationFailureAction: choice('The action of rules that state none.', ACTION_SPELLINGS, 'Audit'),
  validationFailureActionOverrides: actionOverrides,
  webhookConfiguration: object('How the webhook is registered.', { failurePolicy, timeoutSeconds, matchConditions }),
  useServerSideApply: flag('Whether generated resources are written by server-side apply.'),
  failurePolicy,
  webhookTimeoutSeconds: timeoutSeconds,
  generateExisting,
  mutateExistingOnPolicyUpdate,
  generateExistingOnPolicyUpdate: flag('An older name for generateExisting.'),
  schemaValidation: flag('Has no effect.'),
});

const status = object('What the engine has made of the policy.', {
  conditions: statusConditions,
  ready: flag('An older form of the Ready condition.'),
  autogen: object('What was derived for Pod controllers.', { rules: list('The derived rules.', derivedRule) }),
  rulecount: object('How many rules there are of each type.', {
    validate: integer('Validate rules.'),
    mutate: integer('Mutate rules.'),
    generate: integer('Generate rules.'),
    verifyimages: integer('Image verification rules.'),
  }),
  validatingadmissionpolicy: object('The native policy written for this one.', {
    generated: flag('Whether there is one.'),
    message: text('Why not.'),
  }),
});

export const classicPolicy = object(
  'Rules that validate, mutate and generate resources and verify images.',
  { ...objectFields, spec, status },
  { required: ['spec'] },
);
