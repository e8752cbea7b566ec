import type { ImageInfo } from '../../../kube/image-info.ts';
import type { AttestorSet, ImageVerification } from '../../../policy/types.ts';
import { compileConditions, joinMessages, type ConditionResult } from '../conditions/conditions.ts';
import type { RegistryCredentials } from '../../../runtime/image-ports.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from '../variables/context.ts';
import { compileMessage, type Render } from '../variables/text.ts';
import { matchWildcard } from '../../../values/text/wildcard.ts';
import type { Inherited } from './attestors.ts';
import { checkVerification } from './checks.ts';
import { compileFillIn } from './fill-in.ts';
import { noteSecrets } from './keys.ts';

/** Says who must have signed what, after variables have been filled in. */
export interface Requirements {
  readonly inherited: Inherited;
  readonly credentials: RegistryCredentials | undefined;
  readonly attestors: readonly AttestorSet[];
  readonly attestations: readonly { type: string; name: string | undefined; attestors: readonly AttestorSet[] }[];
}

/** One item of `verifyImages`. */
export interface ImageRule {
  readonly mutateDigest: boolean;
  readonly verifyDigest: boolean;
  readonly required: boolean;
  readonly useCache: boolean;
  /** It names a signer. Otherwise it only pins or demands digests. */
  readonly verifies: boolean;
  matches(image: ImageInfo, context: Context): boolean;
  /** Says whether `skipImageReferences` covers this text. `isSkipped` also knows about pinned tags. */
  skips(reference: string, context: Context): boolean;
  readonly requirements: Render<Requirements>;
  /** These must hold of each attestation's predicate. */
  readonly conditions: readonly (readonly Render<ConditionResult>[])[];
  /** Gives the message of `validate` if it denies. */
  readonly denial: Render<string | undefined> | undefined;
}

const ANYONE: AttestorSet[] = [{ entries: [{ keyless: {} }] }];

export function compileEntry(source: ImageVerification, location: SourceLocation): ImageRule {
  checkVerification(source, location);
  noteSecrets(source.imageRegistryCredentials?.secrets, location);
  const { imageReferences = [], skipImageReferences = [], image, attestations = [], validate, ...rest } = source;
  const references = compileFillIn({ imageReferences, skipImageReferences, image }, location);
  const signing = compileFillIn(
    { ...rest, attestations: attestations.map((one) => ({ ...one, conditions: undefined })) },
    location,
  );
  const isAmong = (patterns: readonly (string | undefined)[], text: string): boolean =>
    patterns.some((pattern) => pattern && matchWildcard(pattern, text));
  const verifies = Boolean(source.attestors?.length || attestations.length > 0 || source.key || source.issuer);
  return {
    mutateDigest: source.mutateDigest ?? true,
    verifyDigest: source.verifyDigest ?? true,
    required: source.required ?? true,
    useCache: source.useCache ?? true,
    verifies,
    matches({ reference, referenceWithTag, tag }, context) {
      const filled = references(context);
      const patterns = [...filled.imageReferences, filled.image];
      // A digest replaces the tag in `reference`. Adding one must not take an image out of `app:v1` or `app:*`.
      return isAmong(patterns, reference) || (verifies && tag !== undefined && isAmong(patterns, referenceWithTag));
    },
    skips: (text, context) => isAmong(references(context).skipImageReferences, text),
    requirements: (context) => requirementsOf(signing(context)),
    conditions: attestations.map(({ conditions = [] }, index) =>
      conditions.map((group, at) => compileConditions(group, location.at('attestations', index, 'conditions', at))),
    ),
    denial: validate?.deny && compileDenial(validate, location.at('validate')),
  };
}

function requirementsOf(source: ImageVerification): Requirements {
  const { type, cosignOCI11, annotations, repository, attestors = [], attestations = [] } = modernized(source);
  const classic: Inherited['formats'] = cosignOCI11 ? ['referrers', 'tags'] : ['tags'];
  const cosign: Inherited['formats'] = type === 'SigstoreBundle' ? ['bundles'] : classic;
  return {
    inherited: { formats: type === 'Notary' ? 'notary' : cosign, annotations, repository },
    credentials: source.imageRegistryCredentials,
    attestors,
    attestations: attestations.map((attestation) => ({
      type: attestation.type || attestation.predicateType || '',
      name: attestation.name,
      attestors: attestation.attestors?.length ? attestation.attestors : ANYONE,
    })),
  };
}

/** Writes the older fields `image`, `key` and `issuer` into their successors. */
export function modernized(entry: ImageVerification): ImageVerification {
  const { image, key, issuer, subject, roots, additionalExtensions } = entry;
  const { imageReferences = [], attestors = [], attestations = [] } = entry;
  const signer = key
    ? { keys: { publicKeys: key } }
    : issuer && { keyless: { issuer, subject, roots, additionalExtensions } };
  const older = signer ? [{ entries: [signer] }] : [];
  return {
    ...entry,
    imageReferences: image ? [...imageReferences, image] : imageReferences,
    attestors: attestations.length > 0 ? attestors : [...attestors, ...older],
    attestations: attestations.map((each) => ({ ...each, attestors: [...(each.attestors ?? []), ...older] })),
  };
}

function compileDenial(
  { deny, message }: NonNullable<ImageVerification['validate']>,
  location: SourceLocation,
): ImageRule['denial'] {
  const denies = compileConditions(deny?.conditions, location.at('deny', 'conditions'));
  const headline = message ? compileMessage(message, location.at('message')) : undefined;
  return (context) => {
    const { held, messages } = denies(context);
    return held ? joinMessages([headline, ...messages], context) || 'validation error: imageVerify failed' : undefined;
  };
}
