import type { Identity, SignaturePorts, Signer } from '../../runtime/image-ports.ts';
import type { JsonObject } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { wildcardRegex } from '../cel/text.ts';

/**
 * Makes up a registry in which each signer has signed some images. `flipCoin` is asked once for each question, so old and
 * new get the same answers only if they ask about the same keys and identities.
 */
export function derivedSignatures(flipCoin: () => boolean, predicate: () => JsonObject): SignaturePorts {
  const answers = new Map<string, boolean>();
  return {
    resolve: () => ({ digest: `sha256:${'1'.repeat(64)}` }),
    verify({ reference, signer, attestation }) {
      const question = JSON.stringify([reference.replace(/:[^/@]*@/, '@'), attestation, signerFingerprint(signer)]);
      const isSigned = answers.get(question) ?? flipCoin();
      answers.set(question, isSigned);
      return isSigned ? { statements: [{ predicate: predicate() }] } : { refused: 'no matching signatures' };
    },
    readSignedManifests: () => ({ refused: 'no signed manifests' }),
  };
}

function signerFingerprint(signer: Signer): unknown[] {
  if (signer.scheme !== 'cosign') return [signer.scheme === 'notary' && signer.certificates.trim()];
  const {
    key,
    certificate,
    roots,
    identities = [],
    ignoreTlog,
    ignoreSct,
    repository,
    annotations = {},
    extensions = {},
  } = signer;
  const spell = (identity: Identity, field: 'subject' | 'issuer'): string | undefined => {
    const plain = identity[field];
    return plain && !identity.literal && hasWildcard(plain)
      ? wildcardRegex(plain)
      : plain || identity[`${field}RegExp`];
  };
  const signers = identities.map((identity) => [spell(identity, 'subject'), spell(identity, 'issuer')]);
  return [
    key?.trim(),
    certificate,
    roots,
    signers,
    Boolean(ignoreTlog),
    Boolean(ignoreSct),
    repository,
    annotations,
    extensions,
  ];
}
