// This folder compiles MutatingPolicy and MutatingAdmissionPolicy. Each mutation is a CEL expression that gives a JSON
// Patch or an apply configuration. It may change the request's object, a workload's Pod templates or existing targets.
import { mutationLibrary } from '../../../cel/index.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { MutatingPolicy } from '../../../policy/types.ts';
import type { Rule } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileAnnotations } from '../annotations.ts';
import { checkControllers, withAutogen, type Variant } from '../autogen.ts';
import { compileConditions } from '../conditions.ts';
import { ANY_PAYLOAD, compileMatchConstraints } from '../constraints.ts';
import { evaluationError } from '../faults.ts';
import { bothScopes, DENY, describePolicy, KYVERNO_GROUP, kyvernoExpressions, payloadModeOf } from '../policy.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { hasJsonPatch, rewriteMutations } from './autogen.ts';
import { compileExistingRules, type Mutating, namesTargets, NOT_APPLICABLE } from './existing.ts';
import { compileMutations } from './mutations.ts';
import { mutateTemplates } from './templates.ts';

export const mutatingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('MutatingPolicy'),
  compile(value, root) {
    const policy = value as MutatingPolicy;
    const written = policy.spec;
    const location = root.at('spec');
    const mode = payloadModeOf(written, ['JSON'], location);
    const changesExisting = !mode && Boolean(written.evaluation?.mutateExisting?.enabled);
    const changesRequest = Boolean(mode) || !namesTargets(written);
    if (!mode && !changesExisting && written.evaluation?.admission?.enabled === false) {
      location.at('evaluation').error('disabling both admission and mutateExisting evaluation modes is not allowed');
    }
    if (!changesExisting && (namesTargets(written) || written.targetMatchConditions?.length)) {
      const field = namesTargets(written) ? 'targetMatchConstraints' : 'targetMatchConditions';
      location
        .at(field)
        .refuse('no target is changed unless evaluation.mutateExisting is enabled', `enable it, or remove ${field}`);
    }
    const parts = compileParts(written, Boolean(mode), location);
    const onRequest = admissionRule(parts, location);
    const coversWorkloads = !mode && changesRequest;
    checkControllers(written, location, coversWorkloads);
    const derive = ({ spec, autogen, isCustom = false }: Variant<MutatingPolicy['spec']>): Rule => {
      const { targets, matches } = compileMatchConstraints(spec.matchConstraints, location);
      const run = mutateTemplates(parts, { isCustom, hasJsonPatch: hasJsonPatch(written) });
      return { ...onRequest, autogen, targets, matches, run };
    };
    const rules = [
      ...(changesRequest ? [onRequest] : []),
      ...(changesExisting ? compileExistingRules(written, parts, location) : []),
      ...(coversWorkloads ? withAutogen(written, rewriteMutations).slice(1).map(derive) : []),
    ];
    return { policy: describePolicy(policy, location, rules, mode) };
  },
};

function compileParts(spec: MutatingPolicy['spec'], forPayloads: boolean, location: SourceLocation): Mutating {
  const expressions = kyvernoExpressions(spec, location, mutationLibrary);
  const applies = compileConditions(expressions, spec.matchConditions, location.at('matchConditions'));
  const mutators = compileMutations(expressions, spec.mutations, location.at('mutations'), {
    replacesAtomic: spec.evaluation?.useServerSideApply ?? false,
    keepsOrder: true,
  });
  const annotate = compileAnnotations(expressions, spec.auditAnnotations, location.at('auditAnnotations'));
  return {
    expressions,
    applies,
    trigger: forPayloads ? ANY_PAYLOAD : compileMatchConstraints(spec.matchConstraints, location),
    mutate(run) {
      for (const mutator of mutators) run.host.object = mutator(run);
      return annotate({ status: 'pass', message: 'success', patched: run.host.object as Resource }, run);
    },
  };
}

function admissionRule({ expressions, trigger, applies, mutate }: Mutating, location: SourceLocation): Rule {
  return {
    name: '',
    phase: 'mutate',
    scansStored: true,
    path: location.path,
    reads: location.reads,
    targets: trigger.targets,
    matches: trigger.matches,
    run(scope) {
      const run = expressions.start(scope);
      try {
        return applies(run) ? mutate(run) : NOT_APPLICABLE;
      } catch (error) {
        return evaluationError(error, 'evaluation');
      }
    },
    actions: () => DENY,
  };
}
