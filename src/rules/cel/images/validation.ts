import type { ImageValidatingPolicy } from '../../../policy/types.ts';
import { describeImage } from '../../../kube/image-info.ts';
import { hasReadSecret } from '../../../runtime/disclosure.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileKyvernoValidations } from '../validate/kyverno-validations.ts';
import type { Expressions, CompiledCondition } from '../expressions.ts';
import { evaluationError } from '../faults.ts';
import { isRefusal, Registry } from '../../classic/verify-images/registry.ts';
import { compileExtraction } from './extraction.ts';
import type { ImageInputs } from './inputs.ts';
import { VerifiedImages } from './verified-images.ts';

export function compileValidation(
  spec: ImageValidatingPolicy['spec'],
  expressions: Expressions,
  applies: CompiledCondition,
  location: SourceLocation,
): (inputs: ImageInputs) => Outcome | undefined {
  const { mutateDigest = true, verifyDigest = true, required = true } = spec.validationConfigurations ?? {};
  const extract = compileExtraction(spec, expressions, location);
  const validate = compileKyvernoValidations(expressions, { ...spec, matchConditions: undefined }, location);

  const judge = (inputs: ImageInputs): Outcome | undefined => {
    const { scope, declared } = inputs;
    const run = expressions.start(scope, inputs);
    if (!applies(run)) return undefined;
    inputs.images = Object.fromEntries(
      extract(run).map(([name, all]) => [name, all.filter((image) => declared.selects(image, scope))]),
    );
    inputs.mayBeSecretData = (Boolean(spec.images?.length) || scope.holdsSecretData) && hasReadSecret(scope);
    const tagged = verifyDigest
      ? imagesOf(inputs).filter((image) => !describeImage(image, location.settings).digest)
      : [];
    if (tagged.length === 0) return validate(run);
    return (
      (mutateDigest ? whyUnpinned(tagged, inputs) : undefined) ?? {
        status: 'fail',
        message: `image ${tagged[0]} does not have a digest`,
      }
    );
  };

  return (inputs) => {
    const verified = VerifiedImages.of(inputs.scope);
    let outcome: Outcome | undefined;
    try {
      outcome = verified.track(() => judge(inputs));
    } catch (error) {
      return evaluationError(error, 'evaluation');
    }
    const message = required && outcome?.status === 'pass' && firstUnverified(imagesOf(inputs), verified, inputs.scope);
    if (message) outcome = { ...outcome, status: 'fail', message };
    if (outcome && inputs.mayBeSecretData) return { status: outcome.status, message: outcome.message, isFault: true };
    if (outcome?.status !== 'fail' || inputs.accessProblems.size === 0 || hasReadSecret(inputs.scope)) return outcome;
    return { ...outcome, message: `${outcome.message} (${[...inputs.accessProblems].join('; ')})` };
  };
}

function imagesOf({ images }: ImageInputs): string[] {
  return Object.values(images).flat();
}

/** An image that should have been pinned may lack its digest because the registry is down, and that throws here too. */
function whyUnpinned(images: readonly string[], { scope, declared }: ImageInputs): Outcome | undefined {
  const registry = new Registry(scope, declared.credentials);
  const answers = mapConcurrently(images, (image) => ({
    image,
    answer: registry.resolve(describeImage(image, declared.settings).reference),
  }));
  for (const { image, answer } of answers) {
    if (isRefusal(answer))
      return { status: 'fail', message: `image ${image} does not have a digest: ${answer.refused}` };
  }
  return undefined;
}

function firstUnverified(images: readonly string[], verified: VerifiedImages, scope: Scope): string | undefined {
  const image = images.find((one) => !verified.isVerified(scope, one));
  if (image === undefined) return undefined;
  verified.awaitOthers(scope);
  return verified.isVerified(scope, image) === false
    ? `image ${image} failed signature or attestation verification`
    : `image ${image} is not verified: no policy performed a signature or attestation check on it`;
}
