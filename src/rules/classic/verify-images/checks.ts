import type { Attestor, AttestorSet, ImageVerification } from '../../../policy/types.ts';
import { EXTENSION_NAMES, extensionId, type Identity } from '../../../runtime/image-ports.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { hasVariables } from '../variables/syntax.ts';
import { checkExactlyOne } from '../checks.ts';
import { didYouMean } from '../../../values/text/nearest.ts';
import { compileRegex } from '../../../values/text/regex.ts';
import { faultOf } from '../../cel/faults.ts';
import { checkHash, checkKey, noteSecrets, splitKeys } from './keys.ts';

/** A field that would not be enforced is an error, since its author believes that it is. */
export function checkVerification(entry: ImageVerification, location: SourceLocation): void {
  const isNotary = entry.type === 'Notary';
  if (!entry.imageReferences?.length && !entry.image) location.error('an image reference is required');
  checkOlderFields(entry, location);
  checkAttestorSets(entry.attestors, isNotary, location);
  entry.attestations?.forEach((attestation, index) => {
    const at = location.at('attestations', index);
    if (!attestation.type && !attestation.predicateType) at.error('an attestation needs a type');
    checkAttestorSets(attestation.attestors, isNotary, at);
    if (attestation.attestors?.length || entry.key || entry.issuer) return;
    if (isNotary) at.error('a Notary attestation needs attestors');
    else at.warn('with no attestors of its own, this attestation may be signed by anyone whom Fulcio knows');
  });
  if (entry.validate && !entry.attestations?.length) location.at('validate').error('validate needs attestations');
}

function checkOlderFields(entry: ImageVerification, location: SourceLocation): void {
  const { key, issuer, subject, roots, additionalExtensions, annotations, attestors, attestations, type } = entry;
  checkKey(key, location.at('key'));
  checkExtensions(additionalExtensions, location);
  if (key && issuer) location.at('issuer').error('issuer is not enforced beside key');
  if (type === 'Notary' && (key || issuer)) location.error('key and issuer are not allowed for type Notary');
  for (const [field, value] of Object.entries({ subject, roots, additionalExtensions })) {
    if (value && !issuer)
      location.at(field).error(`${field} is not enforced without issuer`, { fix: 'move it to a keyless attestor' });
  }
  if (annotations && !key && !issuer && !attestors?.length && !attestations?.length) {
    location.at('annotations').error('annotations are not enforced without attestors');
  }
}

/** `location` is that of the object that has `attestors`. */
export function checkAttestorSets(
  sets: readonly AttestorSet[] | undefined,
  isNotary: boolean,
  location: SourceLocation,
): void {
  sets?.forEach((set, index) => checkSet(set, isNotary, location.at('attestors', index)));
}

function checkSet({ count, entries = [] }: AttestorSet, isNotary: boolean, location: SourceLocation): void {
  if (entries.length === 0) location.error('an entry is required');
  const keyTexts = entries.map(({ keys }) => keys?.publicKeys ?? '');
  if (count && !keyTexts.some(hasVariables) && count > keyTexts.flatMap(splitKeys).length) {
    location.at('count').error('count cannot exceed the number of entries');
  }
  entries.forEach((entry, index) => {
    const at = location.at('entries', index);
    checkExactlyOne(entry, ['keys', 'certificates', 'keyless', 'attestor'], at);
    checkHash(entry.signatureAlgorithm, at.at('signatureAlgorithm'));
    if (entry.attestor) checkSet(entry.attestor, isNotary, at.at('attestor'));
    if (entry.certificates && !entry.certificates.cert && !entry.certificates.certChain) {
      at.at('certificates').error('cert or certChain is required');
    }
    if (isNotary) checkNotary(entry, at);
    else checkCosign(entry, at);
  });
}

function checkNotary(
  { keys, keyless, certificates, signatureAlgorithm = 'sha256' }: Attestor,
  location: SourceLocation,
): void {
  const { rekor, ctlog } = certificates ?? {};
  if (keys || keyless)
    location.at(keys ? 'keys' : 'keyless').error('only certificates are allowed for type Notary', { onKey: true });
  if ((rekor && !rekor.ignoreTlog) || ctlog?.pubkey)
    location.at('certificates').error('Notary has no transparency log to enforce');
  if (signatureAlgorithm !== 'sha256')
    location.at('signatureAlgorithm').error("a Notary signature's algorithm follows from its key");
}

function checkCosign({ keys, keyless }: Attestor, location: SourceLocation): void {
  if (keys) {
    const at = location.at('keys');
    if ([keys.publicKeys, keys.kms, keys.secret].filter(Boolean).length !== 1)
      at.error('exactly one of publicKeys, kms and secret is required');
    if (keys.secret) noteSecrets([`${keys.secret.namespace}/${keys.secret.name}`], at);
    checkKey(keys.kms, at.at('kms'));
    checkKey(keys.publicKeys, at.at('publicKeys'));
    checkHash(keys.signatureAlgorithm, at.at('signatureAlgorithm'));
  }
  if (keyless) {
    const at = location.at('keyless');
    checkIdentityPatterns(keyless, at);
    checkExtensions(keyless.additionalExtensions, at);
    if (!keyless.subject && !keyless.subjectRegExp && !keyless.roots && !keyless.additionalExtensions) {
      at.warn('with no subject, anyone who can get a certificate from the issuer may sign');
    }
  }
}

export function checkIdentityPatterns(identity: Identity, location: SourceLocation): void {
  for (const field of ['subjectRegExp', 'issuerRegExp'] as const) {
    const pattern = identity[field];
    try {
      if (pattern && !hasVariables(pattern)) compileRegex(pattern);
    } catch (error) {
      location.at(field).error(faultOf(error));
    }
  }
}

export function checkExtensions(
  extensions: Readonly<Record<string, string>> | undefined,
  location: SourceLocation,
): void {
  for (const key of Object.keys(extensions ?? {}).filter((name) => !extensionId(name))) {
    location.at('additionalExtensions', key).error(`"${key}" is not a Fulcio certificate extension`, {
      onKey: true,
      fix: didYouMean(key, EXTENSION_NAMES),
    });
  }
}
