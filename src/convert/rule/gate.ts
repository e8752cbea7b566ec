import type { NamedCondition } from '../match/selection.ts';
import { withNeeds } from '../validate/missing.ts';
import { keepCel, keepConditions } from '../validate/written-cel.ts';
import { translateConditions } from './conditions.ts';
import { withEntries } from './entries.ts';
import type { Environment } from './environment.ts';
import type { Unit } from './unit.ts';

/** What stands between a match and the body of a rule: the webhook's conditions, context entries and preconditions. */
export function openGate(
  { rule, path, policy }: Unit,
  outer: Environment,
): { env: Environment; conditions: NamedCondition[] } {
  const env = withEntries(rule.context, [...path, 'context'], outer);
  const { rewrite } = keepCel({}, '', { ...env, autogen: false });
  const webhook = keepConditions(policy.spec.webhookConfiguration?.matchConditions, rewrite);
  const [holds, needs] = withNeeds(env, (inner) =>
    translateConditions(rule.preconditions, [...path, 'preconditions'], inner),
  );
  return { env, conditions: [...webhook, { name: 'preconditions', holds, needs }] };
}
