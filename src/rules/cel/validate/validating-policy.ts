// This folder compiles the three places where CEL validates: a ValidatingPolicy (this file), a native
// ValidatingAdmissionPolicy (admission-policy.ts), and the `validate.cel` of a classic rule (classic.ts).
import type { ValidatingPolicy } from '../../../policy/types.ts';
import type { Policy, Rule } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { checkControllers, runVariant, withAutogen, type Variant } from '../autogen.ts';
import { ANY_PAYLOAD, compileMatchConstraints } from '../constraints.ts';
import { actionsOf, bothScopes, describePolicy, KYVERNO_GROUP, kyvernoExpressions, payloadModeOf } from '../policy.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { compileAuthorization } from './authorization.ts';
import { envoyProtocol } from './envoy.ts';
import { httpProtocol } from './http.ts';
import { compileKyvernoValidations } from './kyverno-validations.ts';

export const validatingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('ValidatingPolicy'),
  compile(value, root) {
    const policy = value as ValidatingPolicy;
    const location = root.at('spec');
    const mode = payloadModeOf(policy.spec, ['JSON', 'HTTP', 'Envoy'], location);
    const actions = actionsOf(policy.spec.validationActions);
    const name = mode === 'HTTP' || mode === 'Envoy' ? (value.metadata?.name ?? '') : '';
    checkControllers(policy.spec, location, !mode);
    const variants: Variant<ValidatingPolicy['spec']>[] = mode ? [{ spec: policy.spec }] : withAutogen(policy.spec);
    const rules = variants.map((variant): Rule => {
      const { spec, autogen } = variant;
      const { targets, matches } = mode ? ANY_PAYLOAD : compileMatchConstraints(spec.matchConstraints, location);
      const run = runVariant(variant, compileRun(spec, mode, location));
      return {
        name,
        phase: 'validate',
        path: location.path,
        reads: location.reads,
        autogen,
        targets,
        matches,
        run,
        actions: () => actions,
        audits: !actions.deny,
      };
    });
    return { policy: describePolicy(policy, location, rules, mode) };
  },
};

function compileRun(
  spec: ValidatingPolicy['spec'],
  mode: Policy['payloadMode'],
  location: SourceLocation,
): Rule['run'] {
  if (mode === 'HTTP') return compileAuthorization(spec, httpProtocol, location);
  if (mode === 'Envoy') return compileAuthorization(spec, envoyProtocol, location);
  const expressions = kyvernoExpressions(spec, location);
  const validate = compileKyvernoValidations(expressions, spec, location);
  return (scope) => validate(expressions.start(scope));
}
