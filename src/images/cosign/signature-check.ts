import { constants, createHash, createPublicKey, verify, X509Certificate, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import type { TrustMaterial } from '@sigstore/verify';
import { verifySCTs } from '@sigstore/verify/dist/key/sct.js';
import { takeTurn } from '../../pacing/pause.ts';
import type { CosignSigner } from '../../runtime/image-ports.ts';
import type { Validity } from '../cache.ts';
import type { Http } from '../registry/traffic.ts';
import { acceptedOf, Rejection } from '../rejection.ts';
import { detailsOf, parseCertificates, verifyChain } from '../trust/certificates.ts';
import { logWithKey, type TrustRoots } from '../trust/roots.ts';
import { statedTime, verifyTimestamp } from '../trust/timestamps.ts';
import { checkIdentity } from './identity.ts';
import { findLogEntries, MAX_PROOFS, verifyLogEntry } from './rekor.ts';
import type { Signature } from './signature.ts';

const PUBLIC_REKOR = 'https://rekor.sigstore.dev';

export interface Sigstore {
  readonly roots: TrustRoots;
  readonly traffic: Http;
  /** A certificate that is judged at the present time shortens this to its own life. */
  readonly validity?: Validity;
}

/** Checks a signature against one signer: the key, the logs, the time of signing, the chain and the identity. */
export class SignatureCheck {
  readonly #signer: CosignSigner;
  readonly #sigstore: Sigstore;
  readonly #key: KeyObject | undefined;
  readonly #certificate: X509Certificate | undefined;

  constructor(signer: CosignSigner, sigstore: Sigstore) {
    this.#signer = signer;
    this.#sigstore = sigstore;
    this.#certificate = signer.certificate === undefined ? undefined : parseCertificates(signer.certificate)[0];
    // A certificate with no chain is a key that the policy has pinned.
    const pinned = signer.roots ? undefined : this.#certificate?.publicKey;
    this.#key = signer.key === undefined ? pinned : parseKey(signer.key);
  }

  /** Gives the times at which a trusted log or timestamp authority saw the signature. */
  async verify(signature: Signature): Promise<Date[]> {
    const leaf = this.#key ? undefined : (this.#certificate ?? signature.certificates[0]);
    const key = this.#key ?? leaf?.publicKey;
    if (!key) throw new Rejection('no certificate found on signature');
    if (!(await isSignedBy(key, signature, this.#signer))) throw new Rejection('invalid signature');
    await takeTurn();
    // The identity is checked before anything that needs a service, so that an outage cannot excuse the wrong signer.
    if (leaf) checkIdentity(detailsOf(leaf), this.#signer);

    const logged = this.#signer.ignoreTlog ? [] : await this.#loggedTimes(signature, key);
    // A policy with its own roots may have no way to Sigstore's trust root, so it is fetched only if no log gave a time.
    const readsTimestamps = leaf !== undefined && (logged.length === 0 || !this.#signer.roots);
    const stamped = await this.#stampedTimes(signature, readsTimestamps);
    const times = [...logged, ...stamped];
    if (!leaf) return times;
    for (const at of times) await this.#checkChain(leaf, signature, at);
    if (times.length > 0) return times;
    const chain = await this.#checkChain(leaf, signature, new Date());
    for (const { validTo } of chain) this.#sigstore.validity?.endBy(new Date(validTo));
    return times;
  }

  async #loggedTimes(signature: Signature, key: KeyObject): Promise<Date[]> {
    const { rekorKey, rekorUrl = PUBLIC_REKOR } = this.#signer;
    const logs = rekorKey ? logWithKey(rekorKey) : (await this.#trust()).tlogs;
    const entries =
      signature.logEntries.length > 0
        ? signature.logEntries
        : await findLogEntries(this.#sigstore.traffic, rekorUrl, signature, key);
    const times = await acceptedOf(
      entries.slice(0, MAX_PROOFS),
      async (entry) => verifyLogEntry(entry, signature, logs),
      {
        headline: 'signature not found in transparency log',
      },
    );
    return times.filter((time) => time !== undefined);
  }

  async #stampedTimes({ timestamps, envelope, value }: Signature, isWanted: boolean): Promise<Date[]> {
    const { tsaChain } = this.#signer;
    if (!tsaChain && !(isWanted && timestamps.length > 0)) return [];
    const authorities = tsaChain ? [] : (await this.#trust()).timestampAuthorities;
    const trustedAt = (at: Date): X509Certificate[] =>
      tsaChain ? parseCertificates(tsaChain) : certificatesOf(authorities, at);
    const times = acceptedOf(
      timestamps.slice(0, MAX_PROOFS),
      async (der) => (await verifyTimestamp(der, envelope ?? value, trustedAt(statedTime(der)))).at,
      {
        headline: 'no valid timestamp',
      },
    );
    // If the policy asks for no timestamp, a bad one is ignored, and the certificate must be valid at another time.
    return tsaChain ? times : times.catch(() => []);
  }

  async #checkChain(leaf: X509Certificate, signature: Signature, at: Date): Promise<X509Certificate[]> {
    const { roots, ignoreSct, ctlogKey } = this.#signer;
    const trusted = roots ? parseCertificates(roots) : certificatesOf((await this.#trust()).certificateAuthorities, at);
    const chain = await verifyChain(leaf, {
      trusted,
      intermediates: signature.certificates.slice(1),
      at,
      usage: 'code signing',
    });
    if (ignoreSct) return chain;
    const [, issuer] = chain;
    const logs = ctlogKey ? logWithKey(ctlogKey) : (await this.#trust()).ctlogs;
    if (!issuer || verifySCTs(detailsOf(leaf), detailsOf(issuer), logs).length === 0) {
      throw new Rejection('certificate does not include required embedded SCT');
    }
    return chain;
  }

  #trust(): Promise<TrustMaterial> {
    return this.#sigstore.roots.get(this.#signer);
  }
}

/** An attestation may hold megabytes, so it is hashed off the main thread. */
function isSignedBy(key: KeyObject, { signed, value }: Signature, signer: CosignSigner): Promise<boolean> {
  const check = promisify(verify);
  const { hash = 'sha256', pss, prehashed } = signer;
  if (key.asymmetricKeyType === 'ed25519')
    return check(null, prehashed ? createHash(hash).update(signed).digest() : signed, key, value);
  return check(hash, signed, pss ? { key, padding: constants.RSA_PKCS1_PSS_PADDING } : key, value);
}

function parseKey(pem: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch {
    throw new Rejection('failed to load public key from PEM');
  }
}

/** An authority that has been retired still counts for what it signed while it was in service. */
function certificatesOf(authorities: TrustMaterial['certificateAuthorities'], at: Date): X509Certificate[] {
  return authorities
    .filter(({ validFor }) => validFor.start <= at && at <= validFor.end)
    .flatMap(({ certChain }) => certChain.map(({ root }) => new X509Certificate(root.toDER())));
}
