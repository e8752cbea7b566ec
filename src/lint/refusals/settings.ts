import type { ActionOverride } from '../../policy/types.ts';
import type { JsonPath } from '../../values/json.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import type { RefusalInput } from './refusal.ts';

const AUTOGEN = 'pod-policies.kyverno.io/autogen-controllers';

/** Settings that contradict each other or are out of range. */
export function refuseSettings(input: RefusalInput): void {
  const { policy, rule, outline, refuse } = input;
  const { spec, metadata } = policy;
  const webhook = spec.webhookConfiguration ?? {};
  const timeouts = [
    [['spec', 'webhookTimeoutSeconds'], spec.webhookTimeoutSeconds],
    [['spec', 'webhookConfiguration', 'timeoutSeconds'], webhook.timeoutSeconds],
  ] as const;
  for (const [path, seconds = 1] of timeouts) {
    if (seconds < 1 || seconds > 30)
      refuse(path, 'the timeout value must be between 1 and 30 seconds', 'write 1 to 30');
  }
  const superseded = [
    ['webhookTimeoutSeconds', 'spec.webhookConfiguration.timeoutSeconds', webhook.timeoutSeconds],
    ['failurePolicy', 'spec.webhookConfiguration.failurePolicy', webhook.failurePolicy],
    ['generateExistingOnPolicyUpdate', 'generate.generateExisting', true],
  ] as const;
  for (const [field, successor, clashes] of superseded) {
    if (clashes && spec[field] !== undefined)
      refuse(['spec', field], 'remove the deprecated field', `use ${successor}`);
  }
  if (metadata?.annotations?.[AUTOGEN] === 'all') {
    refuse(
      ['metadata', 'annotations', AUTOGEN],
      "Autogen annotation does not support 'all' anymore",
      'remove the annotation',
    );
  }
  if (spec.admission === false && !rule.validate) {
    refuse(
      ['spec', 'admission'],
      'disabling admission processing is only allowed with validation policies',
      'move the other rules to a policy of their own',
    );
  }
  const { mutate } = rule;
  if (mutate && !mutate.targets?.length && (spec.mutateExistingOnPolicyUpdate || mutate.mutateExistingOnPolicyUpdate)) {
    refuse(
      [...outline.path, 'mutate'],
      'mutate.targets has to be specified when mutateExistingOnPolicyUpdate is set',
      'add targets',
    );
  }
  if (rule.validate?.cel && rule.context?.length) {
    refuse(
      [...outline.path, 'context'],
      'context variables are not supported for CEL expressions in validate rules',
      'use cel.variables or paramRef',
    );
  }
  refuseOverlaps(spec.validationFailureActionOverrides, ['spec', 'validationFailureActionOverrides'], input);
  refuseOverlaps(rule.validate?.failureActionOverrides, [...outline.path, 'validate', 'failureActionOverrides'], input);
}

function refuseOverlaps(overrides: readonly ActionOverride[] = [], path: JsonPath, { refuse }: RefusalInput): void {
  const namespacesOf = (wanted: string): string[] =>
    overrides.flatMap(({ action, namespaces = [] }) => (action?.toLowerCase() === wanted ? namespaces : []));
  const enforced = namespacesOf('enforce');
  const both = namespacesOf('audit').filter((audited) =>
    enforced.some((name) => matchWildcard(name, audited) || matchWildcard(audited, name)),
  );
  if (both.length > 0)
    refuse(path, `conflicting namespaces found: ${both.join(', ')}`, 'give each namespace one action');
}
