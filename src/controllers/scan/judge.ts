import { evaluate } from '../../engine/evaluate.ts';
import type { Evaluation, Result } from '../../engine/evaluation.ts';
import { PolicySet, type PlanStep } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Phase, PolicyIdentity, Request } from '../../runtime/request.ts';
import { isUnchanged } from '../../values/json/wide-maps.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { isReportable } from '../reports/rows.ts';

const NOT_APPLIED = { status: 'fail', message: 'mutation is not applied' } as const;

/**
 * Judges a stored resource as if it were being created or, for a mutation of updates alone, updated. It asks
 * `isChosen` only about the rules that the set plans for the resource, so other tenants' rules cost nothing.
 */
export async function judgeStored(
  set: PolicySet,
  isChosen: (rule: PolicyRule) => boolean,
  created: AdmissionRequest,
  ports: Ports,
): Promise<Result[]> {
  const stepsOf = (admission: AdmissionRequest, phase: Phase): PlanStep[] =>
    (set.planForResource(admission, admission.kind).get(phase) ?? []).flatMap((step) => {
      const rules = step.rules.filter(({ rule }) => isChosen({ policy: step.policy, rule }));
      return rules.length > 0 ? { phase, policy: step.policy, rules } : [];
    });
  const run = (within: PolicySet, admission: AdmissionRequest, phase: Phase, steps: PlanStep[]): Promise<Evaluation> =>
    takeTurn().then(() =>
      evaluate(within, { admission, phases: [phase], trigger: 'background', only: among(steps) }, ports),
    );

  const all: (readonly Result[])[] = [];
  for (const phase of ['verifyImages', 'validate'] as const) {
    const steps = stepsOf(created, phase);
    if (steps.length > 0) all.push((await run(set, created, phase, steps)).results);
  }
  // Each rule judges the resource as it is stored, so each policy that changes it is evaluated alone.
  const judged = new Set<PolicyIdentity>();
  for (const admission of [created, { ...created, operation: 'UPDATE' as const, oldObject: created.object }]) {
    for (const step of stepsOf(admission, 'mutate').filter(({ policy }) => !judged.has(policy))) {
      judged.add(step.policy);
      const { results, patched } = await run(setOf(step, set), admission, 'mutate', [step]);
      all.push(isUnchanged(patched, admission.object) ? results : results.map(asUnapplied));
    }
  }
  return all.flat().filter(isReportable);
}

function among(steps: readonly PlanStep[]): Request['only'] {
  const names = new Map<PolicyIdentity, Set<string>>();
  for (const { policy, rules } of steps) names.set(policy, new Set(rules.map(({ rule }) => rule.name)));
  return (policy, rule) => names.get(policy)?.has(rule) === true;
}

/** In the whole set, each policy's turn would pass over all the others. */
function setOf({ policy, rules }: PlanStep, { settings }: PolicySet): PolicySet {
  const exceptions = [...new Set(rules.flatMap((planned) => planned.exceptions))];
  return new PolicySet({ policies: [policy], exceptions, diagnostics: [], unenforced: new Map(), settings });
}

function asUnapplied(result: Result): Result {
  const { status, properties, name } = result.outcome;
  return status === 'pass' ? { ...result, outcome: { ...NOT_APPLIED, properties, name } } : result;
}
