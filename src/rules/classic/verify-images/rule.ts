import { hasReadSecret, isSecret } from '../../../runtime/disclosure.ts';
import { compileImageExtraction } from '../images.ts';
import type { Context } from '../variables/context.ts';
import { compileActions } from '../action.ts';
import type { RuleBody, RuleType } from '../rule-type.ts';
import { compileEntry } from './entry.ts';
import { requireVerified } from './require-verified.ts';
import { verifyAndPin, type MatchedImage } from './verify-and-pin.ts';

/**
 * A `verifyImages` rule runs twice. In the mutating webhook, verify-and-pin.ts verifies each image and turns `app:1`
 * into `app:1@sha256:...`. In the validating webhook, require-verified.ts checks the final images. This folder only
 * turns attestors into plain values: the registries and the cryptography are behind a port, in src/images.
 */
export const verifyImagesRule: RuleType = (rule, policy, location) => {
  const sources = rule.verifyImages ?? [];
  if (sources.length === 0) return [];
  const entries = sources.map((source, index) => compileEntry(source, location.at('verifyImages', index)));
  const extract = compileImageExtraction(rule.imageExtractors, location);
  location.reads.ofPodSpec();
  location.reads.pullSecrets = true;
  const stated = new Set(sources.flatMap(({ failureAction }) => failureAction ?? []));
  if (stated.size > 1)
    location.at('verifyImages').warn('a rule has one failureAction, so all its entries are enforced');
  const { actions, audits } = compileActions(
    { failureAction: stated.has('Enforce') ? 'Enforce' : [...stated][0] },
    policy,
  );

  const matchesOf = (context: Context): MatchedImage[] => {
    const images = context.scope.admission.operation === 'DELETE' ? [] : extract(context.scope);
    return entries.flatMap((entry) =>
      images.filter(({ info }) => entry.matches(info, context)).map((image) => ({ entry, image })),
    );
  };
  const pins: RuleBody['pins'] = (scope) =>
    entries.some(({ mutateDigest }) => mutateDigest) && extract(scope).some(({ info }) => !info.digest);
  const body = (phase: RuleBody['phase'], judge: typeof verifyAndPin | typeof requireVerified): RuleBody => ({
    phase,
    operations: ['CREATE', 'UPDATE'],
    audits,
    pins: phase === 'verifyImages' ? pins : undefined,
    // An audited image warns once, when it fails verification.
    actions: phase === 'verifyImages' ? (scope) => ({ ...actions(scope), warn: true }) : actions,
    run(context) {
      const matches = matchesOf(context);
      if (matches.length === 0) return undefined;
      const outcomes = judge(matches, context);
      if (!hasReadSecret(context.scope)) return outcomes;
      // A failure quotes what the attestors asked for. Each message names an image, which may itself be Secret data.
      const namesSecret = isSecret(context.scope) || context.scope.holdsSecretData;
      return [outcomes].flat().map((each) => ({ ...each, isFault: each.status === 'fail' || namesSecret }));
    },
  });
  const checks = entries.some(({ required, verifyDigest }) => required || verifyDigest);
  return [body('verifyImages', verifyAndPin), ...(checks ? [body('validate', requireVerified)] : [])];
};
