import { mutationLibrary } from '../../../cel/index.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { MutatingAdmissionPolicy } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Rule, Scope } from '../../../runtime/rule.ts';
import { bind, CONDITIONS_NOT_MET, kubernetesExpressions } from '../bindings.ts';
import { compileConditions } from '../conditions.ts';
import type { Params } from '../params.ts';
import { DENY, describePolicy, NATIVE_GROUP } from '../policy.ts';
import type { PolicyActivation } from '../run.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { compileMutations } from './mutations.ts';

export const mutatingAdmissionPolicyCompiler: KindCompiler = {
  group: NATIVE_GROUP,
  kinds: ['MutatingAdmissionPolicy'],
  companionKind: 'MutatingAdmissionPolicyBinding',
  compile(value, root, companions) {
    const policy = value as MutatingAdmissionPolicy;
    const { spec } = policy;
    const location = root.at('spec');
    const expressions = kubernetesExpressions(spec, location, mutationLibrary);
    const applies = compileConditions(expressions, spec.matchConditions, location.at('matchConditions'));
    const mutators = compileMutations(expressions, spec.mutations, location.at('mutations'));
    const mutate = (scope: Scope, params: Params): Outcome => {
      let patched: Resource | undefined;
      for (const param of params(scope)) {
        // The API server works out the variables afresh for each mutation.
        const start = (): PolicyActivation => {
          const run = expressions.start(scope);
          run.host.params = param;
          if (patched) run.host.object = patched;
          return run;
        };
        if (applies(start())) for (const mutator of mutators) patched = mutator(start());
      }
      return patched ? { status: 'pass', message: 'mutation is successfully applied', patched } : CONDITIONS_NOT_MET;
    };
    const rules = bind(spec, location, companions).map(({ binding, params, rule }): Rule => ({
      ...rule,
      phase: 'mutate',
      scansStored: true,
      // As in the API server, only a binding lets a policy change what is admitted.
      matches: binding ? rule.matches : (scope) => scope.request.trigger !== 'admission' && rule.matches(scope),
      run: (scope) => mutate(scope, params),
      actions: () => DENY,
    }));
    return { policy: { ...describePolicy(policy, location, rules), bindings: companions } };
  },
};
