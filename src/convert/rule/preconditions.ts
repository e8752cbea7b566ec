import type { NamedCondition } from '../match/selection.ts';
import { withNeeds } from '../validate/missing.ts';
import { keepCel, keepConditions } from '../validate/written-cel.ts';
import { translateConditions } from './conditions.ts';
import { withEntries } from './entries.ts';
import type { Environment } from './environment.ts';
import type { Unit } from './unit.ts';

/** Translates what is evaluated between the match and the body: the webhook's conditions, the context and the preconditions. */
export function translatePreconditions(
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
