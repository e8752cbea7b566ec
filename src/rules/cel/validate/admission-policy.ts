import type { ValidatingAdmissionPolicy } from '../../../policy/types.ts';
import type { Rule } from '../../../runtime/rule.ts';
import { bind, CONDITIONS_NOT_MET, kubernetesExpressions } from '../bindings.ts';
import { actionsOf, describePolicy, NATIVE_GROUP, REPORT_ONLY } from '../policy.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { compileKubernetesValidations } from './kubernetes-validations.ts';

export const validatingAdmissionPolicyCompiler: KindCompiler = {
  group: NATIVE_GROUP,
  kinds: ['ValidatingAdmissionPolicy'],
  companionKind: 'ValidatingAdmissionPolicyBinding',
  compile(value, root, companions) {
    const policy = value as ValidatingAdmissionPolicy;
    const { spec } = policy;
    const location = root.at('spec');
    const validate = compileKubernetesValidations(
      kubernetesExpressions(spec, location),
      {
        conditions: { list: spec.matchConditions, location: location.at('matchConditions') },
        validations: { list: spec.validations, location: location.at('validations') },
        annotations: { list: spec.auditAnnotations, location: location.at('auditAnnotations') },
      },
      { pass: { status: 'pass', message: '' }, skip: CONDITIONS_NOT_MET, faultStatus: 'error' },
    );
    const rules = bind(spec, location, companions).map(({ binding, params, rule }): Rule => {
      // As in the API server, only a binding enforces a policy.
      const actions = binding ? actionsOf(binding.validationActions) : REPORT_ONLY;
      return { ...rule, phase: 'validate', run: (scope) => validate(scope, params), actions: () => actions };
    });
    return { policy: { ...describePolicy(policy, location, rules), bindings: companions } };
  },
};
