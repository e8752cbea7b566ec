// The certificate that the webhook serves. It is offered by issuer.ts, which issues one or follows a Secret, or by
// --tls-cert. This file decides when a replica switches to it, and which authorities the API server must trust.
import { Observable } from '../framework/observable.ts';
import type { KeyPair } from './issue.ts';
import { certificateOf, millisecondsLeft } from './pem.ts';

/** Time for every API server to see a new bundle. */
const SWITCH_MILLISECONDS = 2000;
/** Time for every replica to stop serving under the authority that it replaced. */
const OVERLAP_MILLISECONDS = 300_000;

export interface ServingKeyPair extends KeyPair {
  /** The authority that vouches for the certificate. */
  readonly ca: string;
}

/**
 * Orders a change of certificate so that no handshake fails: the new authority joins the old in the bundle, the API
 * server takes that bundle, and only then is the new certificate served.
 */
export class ServingCertificates {
  readonly caBundle = new Observable('');
  readonly keyPair = new Observable<KeyPair | undefined>(undefined);
  #offered: ServingKeyPair | undefined;
  #served: ServingKeyPair | undefined;
  #trusted: readonly string[] | undefined;
  #switching: NodeJS.Timeout | undefined;
  #overlap: NodeJS.Timeout | undefined;

  /** Credentials whose key and certificate do not belong together are passed over. */
  offer(credentials: ServingKeyPair): void {
    const earlier = this.#offered;
    if (!certificateOf(credentials) || (earlier?.cert === credentials.cert && earlier.ca === credentials.ca)) return;
    this.#offered = credentials;
    const { ca } = credentials;
    if (ca !== earlier?.ca) {
      // Another replica may have switched to the earlier offer while this one has not.
      const older = new Set([earlier?.ca, this.#served?.ca].filter((each) => each !== undefined));
      older.delete(ca);
      this.caBundle.set([ca, ...older].reduce((bundle, next) => `${bundle.trim()}\n${next}`));
      clearTimeout(this.#overlap);
      this.#overlap = setTimeout(() => this.caBundle.set(ca), OVERLAP_MILLISECONDS).unref();
    }
    clearTimeout(this.#switching);
    this.#switching = undefined;
    this.#advance();
  }

  /** The bundles that the webhook configurations hold now. */
  observe(trusted: readonly string[] | undefined): void {
    this.#trusted = trusted;
    this.#advance();
  }

  #advance(): void {
    const offered = this.#offered;
    const current = this.#served;
    if (!offered || this.#switching || offered.cert === current?.cert) return;
    const adopt = (): void => {
      this.#served = offered;
      this.keyPair.set({ cert: offered.cert, key: offered.key });
    };
    const served = current && certificateOf(current);
    if (!served || millisecondsLeft(served) <= 0) adopt();
    else if (this.#trusted?.every((bundle) => bundle.includes(offered.ca.trim()))) {
      this.#switching = setTimeout(adopt, SWITCH_MILLISECONDS).unref();
    }
  }
}
