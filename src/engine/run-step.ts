import { disclose, hasReadSecret, mayHaveWrittenSecret, WITHHELD } from '../runtime/disclosure.ts';
import type { Outcome } from '../runtime/outcome.ts';
import type { Result, RuleTrace } from './evaluation.ts';
import type { PlanStep } from './policy-set.ts';
import type { RequestScope } from './request-scope.ts';
import { actionsFor, isSeveral, runRule } from './run-rule.ts';

/**
 * Runs one policy's rules of one phase and appends their results. It is all or nothing: a policy that is suspended
 * leaves no result and no change behind, and one with an error contributes no patch.
 */
export function runStep(step: PlanStep, scope: RequestScope, results: Result[], traces: RuleTrace[] | undefined): void {
  const { subject: before, holdsSecretData } = scope;
  const firstResult = results.length;
  const firstTrace = traces?.length ?? 0;
  try {
    runRules(step, scope, results, traces);
  } catch (error) {
    scope.subject = before;
    scope.holdsSecretData = holdsSecretData;
    results.length = firstResult;
    if (traces) traces.length = firstTrace;
    throw error;
  }
  // A digest that was verified stays pinned, whatever became of the other images.
  if (step.phase !== 'mutate' || scope.subject === before) return;
  if (results.slice(firstResult).some(({ outcome }) => outcome.status === 'error')) {
    scope.subject = before;
  }
}

function runRules({ policy, rules }: PlanStep, scope: RequestScope, results: Result[], traces?: RuleTrace[]): void {
  const { only } = scope.request;
  let milliseconds = 0;
  for (const planned of rules) {
    const { rule } = planned;
    if (only && !only(policy, rule.name)) continue;
    const pass = planned.exceptions.length === 0 ? scope.screen?.pass(rule, scope) : undefined;
    if (pass) {
      results.push(pass);
      if (policy.stopAtFirst) return;
      continue;
    }
    scope.enter(policy, rule);
    scope.lookups.exposure = 'none';
    if (traces) {
      traces.push({ policy, rule, events: (scope.trace = []) });
      scope.request.watchSteps?.(scope.trace);
    }
    const outcomes = runRule(planned, scope, milliseconds > 0.1);
    if (scope.trace && hasReadSecret(scope)) {
      scope.trace.forEach(({ step, path, held }, at, events) => (events[at] = { step, path, held, text: WITHHELD }));
    }
    if (outcomes === undefined) continue;
    milliseconds = scope.lap();
    if (isSeveral(outcomes)) for (const outcome of outcomes) record(outcome, milliseconds, scope, results);
    else record(outcomes, milliseconds, scope, results);
    if (policy.stopAtFirst && [outcomes].flat().some(({ status }) => status === 'pass' || status === 'fail')) return;
  }
}

function record(given: Outcome, milliseconds: number, scope: RequestScope, results: Result[]): void {
  const { policy, rule } = scope;
  const outcome = disclose(given, scope);
  if (!outcome.silent) results.push({ policy, rule, outcome, actions: actionsFor(outcome, scope), milliseconds });
  if (outcome.patched) scope.subject = outcome.patched;
  if (mayHaveWrittenSecret(rule, outcome, scope)) scope.holdsSecretData = true;
}
