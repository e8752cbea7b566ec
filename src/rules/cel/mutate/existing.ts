import { formatApiVersion, type Resource } from '../../../kube/resource.ts';
import type { MutatingPolicy } from '../../../policy/types.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Rule, Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { MutateExistingWork, Right } from '../../../runtime/work.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { hasWildcard, literalName } from '../../../values/text/wildcard.ts';
import { compileConditions } from '../conditions.ts';
import { compileConstraints, type Constraints, forAnyOperation } from '../constraints.ts';
import type { Expressions, CompiledCondition } from '../expressions.ts';
import { evaluationError } from '../faults.ts';
import { WrittenTypes } from '../generate/types.ts';
import { REPORT_ONLY } from '../policy.ts';
import type { PolicyActivation } from '../run.ts';
import { exceptionsCovering } from '../exception.ts';
import { evaluateTargets, type FoundTarget, listTargets, selectTargets } from './targets.ts';

/** The compiled parts of a MutatingPolicy that admission and existing targets share. */
export interface Mutating {
  readonly expressions: Expressions;
  readonly trigger: Constraints;
  readonly applies: CompiledCondition;
  /** Runs every mutation, and gives a pass whose `patched` is the result. */
  mutate(run: PolicyActivation): Outcome;
}

/** With the value "true", stored triggers are left alone, as by a classic rule without `mutateExistingOnPolicyUpdate`. */
export const ONLY_ON_TRIGGER = 'thyra.io/only-on-trigger';

export const NOT_APPLICABLE: Outcome = { status: 'skip', message: 'skip', unmatched: true };

export function namesTargets({ targetMatchConstraints: targets }: MutatingPolicy['spec']): boolean {
  return Boolean(targets?.resourceRules?.length || targets?.expression);
}

/**
 * A trigger changes every target. In a scan there is no trigger, so a second rule treats each scanned resource as a
 * target, unless an expression has to work the targets out from a trigger.
 */
export function compileExistingRules(spec: MutatingPolicy['spec'], parts: Mutating, location: SourceLocation): Rule[] {
  const { expressions, trigger, applies } = parts;
  const field = namesTargets(spec) ? 'targetMatchConstraints' : 'matchConstraints';
  const constraints = compileConstraints(forAnyOperation(spec[field]), location.at(field));
  const source = spec.targetMatchConstraints?.expression;
  const expression =
    source && expressions.compile(source, location.at(field, 'expression'), { expect: ['map', 'list', 'dyn'] });
  const wanted = compileConditions(expressions, spec.targetMatchConditions, location.at('targetMatchConditions'));
  const mutateAll = (found: readonly FoundTarget[], scope: Scope, test = wanted): Outcome[] =>
    mapConcurrently(found, (target) => mutateTarget(target, test, parts, scope));
  // The targets are read only by these rules, and not by the policy's rule for admission.
  const { reads } = location.forRule();
  for (const { group, version, resource } of expression ? [] : constraints.targets) {
    const apiVersion = hasWildcard(group + version) ? undefined : formatApiVersion({ group, version });
    reads.lookUp({ verb: 'list', apiVersion, resource: literalName(resource) });
  }
  const common = {
    name: '',
    phase: 'mutateExisting',
    path: location.path,
    reads,
    work: workOf(spec, constraints, location.compilation.document.value),
    appliesExceptions: true,
    actions: () => REPORT_ONLY,
  } as const;
  const triggered: Rule = {
    ...common,
    targets: trigger.targets,
    matches: (scope) => (Boolean(expression) || !isScan(scope)) && trigger.matches(scope),
    run(scope) {
      const run = expressions.start(scope);
      run.host.partialExceptions = [];
      try {
        if (!applies(run)) return undefined;
        if (!expression) {
          // With no targets of its own, the policy is about the resources that its match conditions choose.
          const isChosen: CompiledCondition = (target) =>
            (field !== 'matchConstraints' ||
              addressOf(target.host.object as Resource) === addressOf(scope.resource) ||
              applies(target)) &&
            wanted(target);
          return mutateAll(listTargets(constraints, spec[field]?.objectSelector, scope), scope, isChosen);
        }
        // A trigger that was deleted is still what names the targets.
        run.host.object = scope.resource;
        return mutateAll(evaluateTargets(expression, constraints, run), scope);
      } catch (error) {
        return evaluationError(error, 'evaluation');
      }
    },
  };
  const scanned: Rule = {
    ...common,
    targets: constraints.targets.map((target) => ({ ...target, subresource: '', operations: ['CREATE', 'UPDATE'] })),
    matches: isScan,
    run(scope) {
      if (field === 'matchConstraints' && !applies(expressions.start(scope))) return undefined;
      return mutateAll(selectTargets([scope.resource], constraints, scope), scope);
    },
  };
  return expression ? [triggered] : [triggered, scanned];
}

function workOf(spec: MutatingPolicy['spec'], constraints: Constraints, { metadata }: Resource): MutateExistingWork {
  const { matchConstraints, evaluation } = spec;
  return {
    type: 'mutateExisting',
    requestType: 'cel-mutate',
    runsOnDelete: matchConstraints?.resourceRules?.some((rule) => rule.operations?.includes('DELETE')) ?? false,
    skipBackgroundRequests: evaluation?.skipBackgroundRequests ?? true,
    writes: writesOf(spec, constraints),
    onPolicyUpdate: metadata?.annotations?.[ONLY_ON_TRIGGER] !== 'true',
    subject: 'targets',
  };
}

function writesOf({ targetMatchConstraints, variables }: MutatingPolicy['spec'], { targets }: Constraints): Right[] {
  const expression = targetMatchConstraints?.expression;
  // With no resource rules to narrow them, the targets are whatever the expression gives.
  if (expression && targets.length === 0) {
    const types = new WrittenTypes(variables).addExpression(expression);
    return types.map(({ apiVersion, kind, resource }) => ({ apiVersion, kind, resource, verbs: ['get', 'update'] }));
  }
  // The resource itself is read, and written back through the subresource.
  return targets.flatMap(({ group, resource, subresource }) => {
    const type = { group: literalName(group), resource: literalName(resource) };
    return [
      { ...type, verbs: ['get'] },
      { ...type, subresource: literalName(subresource), verbs: ['update'] },
    ];
  });
}

function isScan(scope: Scope): boolean {
  return scope.request.trigger === 'background';
}

function mutateTarget(
  { resource: before, subresource }: FoundTarget,
  wanted: CompiledCondition,
  parts: Mutating,
  scope: Scope,
): Outcome {
  const unchanged = { before, after: before, subresource };
  try {
    const exceptions = exceptionsCovering(before, scope);
    const whole = exceptions.filter(({ partial }) => !partial);
    if (whole[0]) return { ...whole[0].outcome(whole), target: unchanged };
    const run = parts.expressions.start(scope);
    run.host.object = before;
    run.host.oldObject = null;
    run.host.namespaceName = before.metadata?.namespace;
    run.host.partialExceptions = exceptions;
    if (!wanted(run)) return { ...NOT_APPLICABLE, target: unchanged };
    const { patched: after = before, ...outcome } = parts.mutate(run);
    // What is written is addressed by these fields, so a change to one would lead to another resource.
    if (addressOf(after) !== addressOf(before)) {
      throw new EvaluationError("a mutation may not change a target's apiVersion, kind, namespace or name");
    }
    return { ...outcome, target: { before, after, subresource } };
  } catch (error) {
    return { ...evaluationError(error, 'evaluation'), target: unchanged };
  }
}

function addressOf(resource: Resource | null): string {
  return [resource?.apiVersion, resource?.kind, resource?.metadata?.namespace, resource?.metadata?.name].join(' ');
}
