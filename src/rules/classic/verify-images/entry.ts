import type { AttestorSet, ImageVerification } from '../../../policy/types.ts';
import { compileConditions, joinMessages, type Verdict } from '../conditions/conditions.ts';
import type { RegistryCredentials } from '../../../runtime/image-ports.ts';
import type { Site } from '../../../runtime/site.ts';
import type { Context } from '../variables/context.ts';
import { compileString, type Render } from '../variables/text.ts';
import { matchWildcard } from '../../../values/text/wildcard.ts';
import type { Inherited } from './attestors.ts';
import { checkVerification } from './checks.ts';
import { compileFillIn } from './fill-in.ts';

/** Who must have signed what, with variables filled in. */
export interface Demands {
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
  /** Whether it names any signer, rather than only pinning or demanding digests. */
  readonly verifies: boolean;
  matches(image: string, context: Context): boolean;
  skips(image: string, context: Context): boolean;
  readonly demands: Render<Demands>;
  /** For each attestation, what must hold of its predicate. */
  readonly conditions: readonly (readonly Render<Verdict>[])[];
  /** Gives the message of `validate` if it denies. */
  readonly denial: Render<string | undefined> | undefined;
}

const ANYONE: AttestorSet[] = [{ entries: [{ keyless: {} }] }];

export function compileEntry(source: ImageVerification, site: Site): ImageRule {
  checkVerification(source, site);
  const { imageReferences = [], skipImageReferences = [], image, attestations = [], validate, ...rest } = source;
  const references = compileFillIn({ imageReferences, skipImageReferences, image }, site);
  const signing = compileFillIn(
    { ...rest, attestations: attestations.map((one) => ({ ...one, conditions: undefined })) },
    site,
  );
  const isAmong = (patterns: readonly (string | undefined)[], text: string): boolean =>
    patterns.some((pattern) => pattern && matchWildcard(pattern, text));
  return {
    mutateDigest: source.mutateDigest ?? true,
    verifyDigest: source.verifyDigest ?? true,
    required: source.required ?? true,
    useCache: source.useCache ?? true,
    verifies: Boolean(source.attestors?.length || attestations.length > 0 || source.key || source.issuer),
    matches(text, context) {
      const filled = references(context);
      return isAmong([...filled.imageReferences, filled.image], text);
    },
    skips: (text, context) => isAmong(references(context).skipImageReferences, text),
    demands: (context) => demandsOf(signing(context)),
    conditions: attestations.map(({ conditions = [] }, index) =>
      conditions.map((group, at) => compileConditions(group, site.at('attestations', index, 'conditions', at))),
    ),
    denial: validate?.deny && compileDenial(validate, site.at('validate')),
  };
}

function demandsOf(source: ImageVerification): Demands {
  const { type, cosignOCI11, annotations, repository, attestors = [], attestations = [] } = source;
  const older = olderAttestors(source);
  const classic: Inherited['formats'] = cosignOCI11 ? ['referrers', 'tags'] : ['tags'];
  const cosign: Inherited['formats'] = type === 'SigstoreBundle' ? ['bundles'] : classic;
  return {
    inherited: { formats: type === 'Notary' ? 'notary' : cosign, annotations, repository },
    credentials: source.imageRegistryCredentials,
    attestors: attestations.length > 0 ? attestors : [...attestors, ...older],
    attestations: attestations.map((attestation) => {
      const signers = [...(attestation.attestors ?? []), ...older];
      return {
        type: attestation.type || attestation.predicateType || '',
        name: attestation.name,
        attestors: signers.length > 0 ? signers : ANYONE,
      };
    }),
  };
}

function olderAttestors({ key, issuer, subject, roots, additionalExtensions }: ImageVerification): AttestorSet[] {
  if (key) return [{ entries: [{ keys: { publicKeys: key } }] }];
  return issuer ? [{ entries: [{ keyless: { issuer, subject, roots, additionalExtensions } }] }] : [];
}

function compileDenial({ deny, message }: NonNullable<ImageVerification['validate']>, site: Site): ImageRule['denial'] {
  const denies = compileConditions(deny?.conditions, site.at('deny', 'conditions'));
  const headline = message ? compileString(message, site.at('message')) : undefined;
  return (context) => {
    const { held, messages } = denies(context);
    return held ? joinMessages([headline, ...messages], context) || 'validation error: imageVerify failed' : undefined;
  };
}
