import { createPublicKey, verify, X509Certificate, type KeyObject } from 'node:crypto';
import type { TrustMaterial } from '@sigstore/verify';
import { verifySCTs } from '@sigstore/verify/dist/key/sct.js';
import type { CosignSigner } from '../../runtime/image-ports.ts';
import type { Traffic } from '../registry/traffic.ts';
import { acceptedOf, Rejection } from '../rejection.ts';
import { detailsOf, parseCertificates, verifyChain } from '../trust/certificates.ts';
import { logWithKey, type TrustRoots } from '../trust/roots.ts';
import { verifyTimestamp } from '../trust/timestamps.ts';
import { checkIdentity } from './identity.ts';
import { findLogEntries, verifyLogEntry } from './rekor.ts';
import type { Signature } from './signature.ts';

const PUBLIC_REKOR = 'https://rekor.sigstore.dev';
const MAX_PROOFS = 10;

export interface Sigstore {
  readonly roots: TrustRoots;
  readonly traffic: Traffic;
}

/** Holds one signer to a signature: the key, the logs, the time of signing, the chain and the identity. */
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

  async verify(signature: Signature): Promise<void> {
    const leaf = this.#key ? undefined : (this.#certificate ?? signature.certificates[0]);
    const key = this.#key ?? leaf?.publicKey;
    if (!key) throw new Rejection('no certificate found on signature');
    const hash = key.asymmetricKeyType === 'ed25519' ? null : (this.#signer.hash ?? 'sha256');
    if (!verify(hash, signature.signed, key, signature.value)) throw new Rejection('invalid signature');
    // Before anything that needs a service, so that an outage cannot excuse the wrong signer.
    if (leaf) checkIdentity(detailsOf(leaf), this.#signer);

    const logged = this.#signer.ignoreTlog ? [] : await this.#loggedTimes(signature, key);
    const stamped = await this.#stampedTimes(signature, leaf !== undefined && logged.length === 0);
    if (!leaf) return;
    const times = [...logged, ...stamped];
    for (const at of times.length > 0 ? times : [new Date()]) await this.#checkChain(leaf, signature, at);
  }

  async #loggedTimes(signature: Signature, key: KeyObject): Promise<Date[]> {
    const { rekorKey, rekorUrl = PUBLIC_REKOR } = this.#signer;
    const logs = rekorKey ? logWithKey(rekorKey, rekorUrl) : (await this.#trust()).tlogs;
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
    const trusted = tsaChain ? parseCertificates(tsaChain) : certificatesOf((await this.#trust()).timestampAuthorities);
    const times = acceptedOf(
      timestamps.slice(0, MAX_PROOFS),
      async (der) => verifyTimestamp(der, envelope ?? value, trusted),
      {
        headline: 'no valid timestamp',
      },
    );
    // Where none is asked for, the certificate may still be valid now.
    return tsaChain ? times : times.catch(() => []);
  }

  async #checkChain(leaf: X509Certificate, signature: Signature, at: Date): Promise<void> {
    const { roots, ignoreSct, ctlogKey } = this.#signer;
    const trusted = roots
      ? parseCertificates(roots)
      : certificatesOf(
          (await this.#trust()).certificateAuthorities.filter(
            ({ validFor }) => validFor.start <= at && at <= validFor.end,
          ),
        );
    const [, issuer] = verifyChain(leaf, {
      trusted,
      intermediates: signature.certificates.slice(1),
      at,
      usage: 'code signing',
    });
    if (ignoreSct) return;
    const logs = ctlogKey ? logWithKey(ctlogKey) : (await this.#trust()).ctlogs;
    if (!issuer || verifySCTs(detailsOf(leaf), detailsOf(issuer), logs).length === 0) {
      throw new Rejection('certificate does not include required embedded SCT');
    }
  }

  #trust(): Promise<TrustMaterial> {
    return this.#sigstore.roots.get(this.#signer);
  }
}

function parseKey(pem: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch {
    throw new Rejection('failed to load public key from PEM');
  }
}

function certificatesOf(authorities: TrustMaterial['certificateAuthorities']): X509Certificate[] {
  return authorities.flatMap(({ certChain }) => certChain.map(({ root }) => new X509Certificate(root.toDER())));
}
