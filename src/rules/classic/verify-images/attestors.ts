import type { Attestor, AttestorSet } from '../../../policy/types.ts';
import type { CosignSigner, ImageRefusal, Signer, Transparency } from '../../../runtime/image-ports.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { faultOf } from '../../cel/faults.ts';
import { loadKey, splitKeys } from './keys.ts';
import { isRefusal } from './registry.ts';

/** The status is `error` when the answer could not be found out. */
export interface AttestorResult {
  readonly status: 'pass' | 'fail' | 'error';
  readonly reasons: readonly string[];
}

export interface AttestorCount extends AttestorResult {
  readonly passed: number;
  readonly required: number;
}

export const PASSED: AttestorResult = { status: 'pass', reasons: [] };

export function failed(reason: string): AttestorResult {
  return { status: 'fail', reasons: [reason] };
}

/** An attestor takes these settings from the rule around it. */
export interface Inherited extends Pick<CosignSigner, 'annotations' | 'repository' | 'hash' | 'ignoreTlog'> {
  readonly formats: CosignSigner['formats'] | 'notary';
}

/** Judges the signers of a set side by side. What is unknown is an error only if it could change the verdict. */
export function tallySet(
  set: AttestorSet,
  path: string,
  inherited: Inherited,
  scope: Scope,
  judge: (signer: Signer) => AttestorResult,
): AttestorCount {
  const entries = (set.entries ?? []).flatMap(oneKeyEach);
  const findings = mapConcurrently(entries, (entry, index): AttestorResult => {
    const place = `${path}.entries[${index}]`;
    const own = inherit(inherited, entry);
    if (entry.attestor) return tallySet(entry.attestor, `${place}.attestor`, own, scope, judge);
    const { status, reasons } = judgeEntry(entry, own, scope, judge);
    const field = (['keys', 'certificates', 'keyless'] as const).find((name) => entry[name]);
    return { status, reasons: reasons.map((reason) => `${place}.${field}: ${reason}`) };
  });
  const count = (wanted: AttestorResult['status']): number => findings.filter(({ status }) => status === wanted).length;
  const [passed, required] = [count('pass'), Math.max(set.count ?? entries.length, 1)];
  if (passed >= required) return { ...PASSED, passed, required };
  const reasons = findings.flatMap((finding) => finding.reasons);
  return {
    status: passed + count('error') >= required ? 'error' : 'fail',
    reasons: reasons.length > 0 ? reasons : [`${path}: ${required} attestors are required, and there are ${passed}`],
    passed,
    required,
  };
}

/** Where several findings must all pass, a definite failure outweighs an error. */
export function worstOf<T extends AttestorResult>(findings: readonly T[]): T | undefined {
  return findings.find(({ status }) => status === 'fail') ?? findings.find(({ status }) => status === 'error');
}

function judgeEntry(
  entry: Attestor,
  inherited: Inherited,
  scope: Scope,
  judge: (signer: Signer) => AttestorResult,
): AttestorResult {
  try {
    const signer = signerOf(entry, inherited, scope);
    return isRefusal(signer) ? failed(signer.refused) : judge(signer);
  } catch (error) {
    return { status: 'error', reasons: [faultOf(error)] };
  }
}

/** Several PEM keys in one attestor are several signers, each of which counts. */
export function oneKeyEach(entry: Attestor): Attestor[] {
  const { keys } = entry;
  return keys?.publicKeys
    ? splitKeys(keys.publicKeys).map((publicKeys) => ({ ...entry, keys: { ...keys, publicKeys } }))
    : [entry];
}

function inherit(outer: Inherited, { annotations, repository, signatureAlgorithm, keys }: Attestor): Inherited {
  return {
    ...outer,
    annotations: annotations ? { ...outer.annotations, ...annotations } : outer.annotations,
    repository: repository || outer.repository,
    // The API server fills in sha256 at both levels, so another value is the one that was written.
    hash: [keys?.signatureAlgorithm, signatureAlgorithm, outer.hash].find((name) => name && name !== 'sha256'),
  };
}

function signerOf(
  { keys, certificates, keyless }: Attestor,
  { formats, ...inherited }: Inherited,
  scope: Scope,
): Signer | ImageRefusal {
  if (formats === 'notary') {
    const { cert = '', certChain = '', ctlog } = certificates ?? {};
    const { annotations, repository } = inherited;
    return {
      scheme: 'notary',
      annotations,
      repository,
      certificates: `${cert}\n${certChain}`,
      tsaCertificates: ctlog?.tsaCertChain,
    };
  }
  const common = {
    scheme: 'cosign' as const,
    formats,
    ...inherited,
    ...transparencyOf(keys ?? certificates ?? keyless ?? {}),
  };
  if (keys) {
    const loaded = loadKey(
      keys.publicKeys || keys.kms || `k8s://${keys.secret?.namespace}/${keys.secret?.name}`,
      scope,
    );
    return isRefusal(loaded) ? loaded : { ...common, ...loaded };
  }
  if (certificates) return { ...common, certificate: certificates.cert || undefined, roots: certificates.certChain };
  const { subject, subjectRegExp, issuer, issuerRegExp, roots, additionalExtensions: extensions } = keyless ?? {};
  const issuers = { issuer, issuerRegExp };
  // When both `subject` and `subjectRegExp` are given, a match of either is enough.
  const identities = subject && subjectRegExp ? [{ subject }, { subjectRegExp }] : [{ subject, subjectRegExp }];
  return { ...common, roots, extensions, identities: identities.map((identity) => ({ ...identity, ...issuers })) };
}

function transparencyOf({ rekor, ctlog }: Pick<NonNullable<Attestor['keys']>, 'rekor' | 'ctlog'>): Transparency {
  return {
    ...(rekor && { rekorUrl: rekor.url || undefined, rekorKey: rekor.pubkey, ignoreTlog: rekor.ignoreTlog ?? false }),
    ...(ctlog && { ctlogKey: ctlog.pubkey, ignoreSct: ctlog.ignoreSCT, tsaChain: ctlog.tsaCertChain }),
  };
}
