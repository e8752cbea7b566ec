import { confineWrites } from '../runtime/confinement.ts';
import { reachesSecretData } from '../runtime/disclosure.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Outcome } from '../runtime/outcome.ts';
import type { Actions, Exception, Rule } from '../runtime/rule.ts';
import { EvaluationError, messageOf } from '../values/errors.ts';
import { checkGrowth } from '../values/json/size.ts';
import { meter, metered, UNITS_BETWEEN_CHECKS } from '../values/meter.ts';
import { matchWildcard } from '../values/text/wildcard.ts';
import type { PlannedRule } from './policy-set.ts';
import type { RequestScope } from './request-scope.ts';
import { builtinSchema } from '../kube/builtin.ts';
import type { Schema } from '../kube/openapi.ts';
import type { Resource } from '../kube/resource.ts';
import { newSchemaErrors } from '../kube/schema-faults.ts';

export type Outcomes = Outcome | readonly Outcome[] | undefined;

const NOTHING: Actions = { deny: false, warn: false };
const WARN: Actions = { deny: false, warn: true };
const DENY: Actions = { deny: true, warn: false };

const EXISTING_VIOLATION: Outcome = {
  status: 'skip',
  message: 'skipping the rule evaluation as pre-existing violations are allowed',
};

/** Tries the match, the preconditions, the exceptions and the rule, in that order. Whatever throws is an error. */
export function runRule({ rule, exceptions }: PlannedRule, scope: RequestScope, followsSlowRule = false): Outcomes {
  try {
    if (!rule.matchesItsTargets && !rule.matches(scope)) return undefined;
    // Patterns do not meter their work, so the time that many rules take is checked between them.
    if (followsSlowRule) meter(UNITS_BETWEEN_CHECKS);
    const outcomes = rule.precheck?.(scope) ?? applyExceptions(exceptions, scope) ?? rule.run(scope);
    if (outcomes === undefined) return undefined;
    if (isSeveral(outcomes)) return outcomes.map((outcome) => finish(outcome, rule, scope));
    return finish(outcomes.status === 'fail' ? withUnmetControl(outcomes, exceptions, scope) : outcomes, rule, scope);
  } catch (error) {
    return errorOutcome(error);
  }
}

export function isSeveral(outcomes: Outcomes): outcomes is readonly Outcome[] {
  return Array.isArray(outcomes);
}

export function actionsFor({ status }: Outcome, scope: RequestScope): Actions {
  if (status === 'skip') return NOTHING;
  if (status === 'pass') return scope.policy.warnsOnPass ? WARN : NOTHING;
  if (status === 'warn') return WARN;
  const actions = scope.rule.phase === 'mutate' ? DENY : ruleActions(scope);
  if (status === 'fail' || !actions.deny) return actions;
  return scope.policy.failurePolicy === 'Fail' ? DENY : WARN;
}

// A rule whose action cannot be worked out is enforced.
function ruleActions(scope: RequestScope): Actions {
  try {
    // An interruption here would be taken for such a fault, and an audited rule that is too costly would deny.
    return metered(undefined, () => scope.rule.actions(scope));
  } catch (error) {
    if (error instanceof Suspension) throw error;
    return DENY;
  }
}

function applyExceptions(all: readonly Exception[], scope: RequestScope): Outcome | undefined {
  if (all.length === 0) return undefined;
  const exceptions = all.filter(({ expiresAt }) => expiresAt === undefined || scope.now() <= expiresAt);
  if (exceptions.some(({ reads }) => reachesSecretData(reads, scope))) scope.lookups.expose('secret');
  if (scope.rule.appliesExceptions) {
    scope.exceptions = exceptions;
    return undefined;
  }
  const matched = exceptions.filter((exception) => {
    meter(20);
    const held = exception.matches(scope);
    scope.trace?.push({ step: 'exception', path: scope.rule.path, held, text: `exception ${exception.key}` });
    return held;
  });
  const whole = matched.filter((exception) => !exception.partial);
  scope.exceptions = matched;
  return whole[0]?.outcome(whole);
}

/** Someone who has an exception needs to hear what it still asks of them, more than what the policy asks. */
function withUnmetControl(failure: Outcome, exceptions: readonly Exception[], scope: RequestScope): Outcome {
  for (const exception of exceptions) {
    const unmet = scope.now() <= (exception.expiresAt ?? Infinity) && exception.unmetControl?.(scope);
    if (unmet) return { ...failure, ...unmet };
  }
  return failure;
}

function finish(outcome: Outcome, rule: Rule, scope: RequestScope): Outcome {
  let final = outcome;
  if (outcome.status === 'fail' && isExistingViolation(rule, scope)) final = EXISTING_VIOLATION;
  else if (outcome.patched && rule.phase === 'mutate') checkMutation(scope, outcome.patched);
  else if (scope.policy.namespace && rule.work && rule.work.type !== 'cleanup') {
    confineWrites(outcome, rule.work.writes, scope.ports.discovery());
  }
  return rule.properties ? { ...final, properties: { ...rule.properties(scope), ...final.properties } } : final;
}

function isExistingViolation(rule: Rule, scope: RequestScope): boolean {
  const { operation, oldObject, subResource } = scope.admission;
  // Nothing is created through a subresource, so a rule about one never matched the old object's creation.
  if (
    subResource &&
    !rule.targets.some(
      (target) => matchWildcard(target.subresource, '') && matchWildcard(target.kind, oldObject?.kind ?? ''),
    )
  )
    return false;
  if (operation !== 'UPDATE' || !oldObject || !rule.allowExistingViolations || !ruleActions(scope).deny) return false;
  const old = scope.forOldObject();
  try {
    if (!rule.matches(old) || rule.precheck?.(old)) return false;
    return [rule.run(old) ?? []].flat().some(({ status }) => status === 'fail');
  } catch (error) {
    // An error on the old object excuses nothing.
    if (error instanceof Suspension) throw error;
    return false;
  }
}

function errorOutcome(error: unknown): Outcome {
  if (error instanceof Suspension) throw error;
  return { status: 'error', message: messageOf(error) };
}

/** Names the rule that broke a resource, where the API server could only say that some webhook did. */
function checkMutation(scope: RequestScope, patched: Resource): void {
  checkGrowth(scope.subject, patched);
  // MutatingPolicies in use add a field across kinds, and rely on the API server to drop it where it is unknown.
  if (scope.request.payload || patched === scope.resource || scope.policy.language === 'cel') return;
  const { kind } = scope.admission;
  const schema = builtinSchema(kind) ?? (scope.client.customSchema(kind) as Schema | undefined);
  const errors = schema ? newSchemaErrors(schema, scope.resource, patched) : [];
  if (errors.length > 0) throw new EvaluationError(`the mutation gives an invalid ${kind.kind}: ${errors.join('; ')}`);
}
