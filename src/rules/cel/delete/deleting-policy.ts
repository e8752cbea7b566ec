// A DeletingPolicy. Its one rule says whether a stored resource is to be deleted, and the cleanup controller asks it on
// the policy's schedule.
import type { DeletingPolicy } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Rule } from '../../../runtime/rule.ts';
import { compileConditions } from '../conditions.ts';
import { ANY_PAYLOAD, compileMatchConstraints, forAnyOperation } from '../constraints.ts';
import { bothScopes, describePolicy, KYVERNO_GROUP, kyvernoExpressions, REPORT_ONLY } from '../policy.ts';
import { exceptionsCovering } from '../exception.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { compileSchedule } from '../../schedule.ts';

export const deletingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('DeletingPolicy'),
  compile(value, root) {
    const policy = value as DeletingPolicy;
    const { spec } = policy;
    const location = root.at('spec');
    // A policy that names no resource deletes nothing, and can only be tried on JSON.
    const mode = spec.matchConstraints ? undefined : 'JSON';
    const { targets, matches } = mode
      ? ANY_PAYLOAD
      : compileMatchConstraints(forAnyOperation(spec.matchConstraints), location);
    const expressions = kyvernoExpressions(spec, location);
    const isDue = compileConditions(expressions, spec.conditions, location.at('conditions'), 'condition');
    const subject = mode ? 'json' : 'resource';
    const goes: Outcome = { status: 'pass', message: `${subject} matched`, deletes: true };
    const stays: Outcome = { status: 'fail', message: `${subject} did not match`, deletes: false };
    const rule: Rule = {
      name: value.metadata?.name ?? '',
      phase: 'cleanup',
      path: location.path,
      reads: location.reads,
      work: {
        type: 'cleanup',
        schedule: compileSchedule(spec.schedule, location.at('schedule')),
        propagationPolicy: spec.deletionPropagationPolicy,
        // Kyverno accepts a DeletingPolicy ahead of its RBAC, and manifests are applied in that order.
        mayPrecedeRights: true,
        wording: ['delete', 'deleted'],
      },
      targets,
      matches,
      appliesExceptions: true,
      run(scope) {
        const run = expressions.start(scope);
        const exceptions = exceptionsCovering(run.host.object, scope).map(({ key }) => key);
        if (exceptions.length > 0) return { ...stays, exceptions };
        run.host.partialExceptions = [];
        return isDue(run) ? goes : stays;
      },
      actions: () => REPORT_ONLY,
    };
    return { policy: { ...describePolicy(policy, location, [rule], mode), admission: false } };
  },
};
