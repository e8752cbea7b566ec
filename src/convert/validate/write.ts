import type { Resource } from '../../kube/resource.ts';
import type { JsonObject } from '../../values/json.ts';
import { isTrue, not, or } from '../cel/logic.ts';
import { CelPrinter } from '../cel/print.ts';
import { constantOf } from '../cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  withoutUnset,
  settingsOf,
  splitConditions,
  writeExceptions,
} from '../manifest.ts';
import type { ValidationDraft } from './draft.ts';

/** Gives the fields that a ValidatingPolicy and a ValidatingAdmissionPolicy share. */
export function validationFields(
  {
    constraints,
    conditions,
    checks,
    annotations,
  }: Pick<ValidationDraft, 'constraints' | 'conditions' | 'checks' | 'annotations'>,
  printer = new CelPrinter(),
): JsonObject {
  const { matchConditions, guard } = splitConditions(conditions);
  const needed = checks.filter(({ holds }) => !isTrue(holds));
  const validations = (needed.length > 0 ? needed : checks.slice(0, 1)).map(({ holds, message, fallback, reason }) => {
    const fixed = constantOf(message);
    const expression = printer.print(or(not(guard), holds));
    if (typeof fixed === 'string') return withoutUnset({ expression, message: fixed.trim() || undefined, reason });
    return withoutUnset({
      expression,
      message: fallback || undefined,
      messageExpression: printer.print(message),
      reason,
    });
  });
  const auditAnnotations = annotations.map(({ key, value }) => ({ key, valueExpression: printer.print(value) }));
  return withoutUnset({
    matchConstraints: constraints,
    matchConditions,
    variables: printer.variables,
    validations,
    auditAnnotations,
  });
}

export function writeValidatingPolicy(draft: ValidationDraft): Resource[] {
  const { unit, env, enforces } = draft;
  const [rule, ...others] = draft.constraints.resourceRules ?? [];
  const policy = kyvernoPolicy('ValidatingPolicy', unit.policy, draft.name, env.namespace, {
    validationActions: enforces ? ['Deny'] : unit.policy.spec.emitWarning ? ['Audit', 'Warn'] : ['Audit'],
    failurePolicy: failurePolicyOf(unit.policy),
    ...settingsOf(unit.policy),
    autogen: others.length === 0 && rule?.resources?.join() === 'pods' ? NO_AUTOGEN : undefined,
    ...validationFields(draft),
  });
  return [policy, ...writeExceptions(draft.exemptions, policy, unit)];
}
