import { Handle } from '../../../cel/index.ts';
import type { ImageValidatingPolicy } from '../../../policy/types.ts';
import type { Rule } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { checkControllers, runVariant, withAutogen, type Variant } from '../autogen.ts';
import { compileConditions } from '../conditions.ts';
import { ANY_PAYLOAD, compileMatchConstraints } from '../constraints.ts';
import { actionsOf, bothScopes, describePolicy, KYVERNO_GROUP, kyvernoExpressions, payloadModeOf } from '../policy.ts';
import { checkExactlyOne } from '../../classic/checks.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { ImageInputs, type ImageDeclarations } from './inputs.ts';
import { ATTESTOR_TYPE, imageVerifyLibrary } from './library.ts';
import { compilePinning } from './pinning.ts';
import { compileSelection } from './selection.ts';
import { noteSecrets } from '../../classic/verify-images/keys.ts';
import { compileAttestor } from './signers.ts';
import { compileValidation } from './validation.ts';

type Spec = ImageValidatingPolicy['spec'];

/**
 * An ImageValidatingPolicy becomes two rules. The first pins tags to digests (pinning.ts). The second evaluates
 * expressions such as `verifyImageSignatures(image, [attestors.release]) > 0` (validation.ts, library.ts). Both ask
 * the same port as the classic `verifyImages` rule.
 */
export const imageValidatingPolicyCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: bothScopes('ImageValidatingPolicy'),
  compile(value, root) {
    const policy = value as ImageValidatingPolicy;
    const location = root.at('spec');
    const mode = payloadModeOf(policy.spec, ['JSON'], location);
    const actions = actionsOf(policy.spec.validationActions);
    noteSecrets(policy.spec.credentials?.secrets, location);
    location.reads.ofPodSpec();
    location.reads.pullSecrets = true;
    checkControllers(policy.spec, location, !mode);
    const variants: Variant<Spec>[] = mode ? [{ spec: policy.spec }] : withAutogen(policy.spec);
    const rules = variants.flatMap((variant): Rule[] => {
      const { spec, autogen } = variant;
      const { targets, matches } = mode ? ANY_PAYLOAD : compileMatchConstraints(spec.matchConstraints, location);
      const common = {
        name: value.metadata?.name ?? '',
        path: location.path,
        reads: location.reads,
        targets,
        matches,
        actions: () => actions,
        audits: !actions.deny,
      };
      const { validate, pin } = compileRuns(spec, location);
      const validating: Rule = { ...common, phase: 'validate', autogen, run: runVariant(variant, validate) };
      if (mode || spec.validationConfigurations?.mutateDigest === false) return [validating];
      const run = runVariant(variant, pin);
      return [validating, { ...common, phase: 'verifyImages', appliesExceptions: true, pins: () => true, run }];
    });
    return { policy: describePolicy(policy, location, rules, mode) };
  },
};

function compileRuns(spec: Spec, location: SourceLocation): Record<'validate' | 'pin', Rule['run']> {
  const expressions = kyvernoExpressions(spec, location, imageVerifyLibrary);
  const { attestations = [], attestors = [] } = spec;
  attestations.forEach((attestation, index) => {
    const at = location.at('attestations', index);
    checkExactlyOne(attestation, ['intoto', 'referrer'], at);
    if ((attestation.intoto ?? attestation.referrer)?.type === '') at.error('an attestation needs a type');
  });
  const handles = attestors.map((attestor, index) => {
    const at = location.at('attestors', index);
    if (attestors.findIndex(({ name }) => name === attestor.name) < index)
      at.at('name').error('another attestor has this name');
    return [attestor.name, new Handle(ATTESTOR_TYPE, compileAttestor(attestor, expressions, at))];
  });
  const declared: ImageDeclarations = {
    settings: location.settings,
    credentials: spec.credentials,
    attestors: Object.fromEntries(handles),
    attestations: new Map(attestations.map((attestation) => [attestation.name, attestation])),
    selects: compileSelection(spec, location),
  };
  const applies = compileConditions(expressions, spec.matchConditions, location.at('matchConditions'));
  const validate = compileValidation(spec, expressions, applies, location);
  const pin = compilePinning(declared, location);
  return {
    validate: (scope) => validate(new ImageInputs(scope, declared)),
    pin: (scope) => pin(scope, () => applies(expressions.start(scope, new ImageInputs(scope, declared)))),
  };
}
