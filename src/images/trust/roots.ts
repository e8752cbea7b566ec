// This folder decides what a signature may rest on: Sigstore's trust roots (this file and tuf.ts), certificate chains,
// signed timestamps and revocation.
import { createHash, createPublicKey } from 'node:crypto';
import { TrustedRoot } from '@sigstore/protobuf-specs';
import { toTrustMaterial, type TrustMaterial } from '@sigstore/verify';
import type { Transparency } from '../../runtime/image-ports.ts';
import { loadInTurns } from '../../pacing/libraries.ts';
import { messageOf } from '../../values/errors.ts';
import { ExpiringCache } from '../cache.ts';
import type { Http } from '../registry/traffic.ts';
import { Outage, Rejection } from '../rejection.ts';
import type { ImageSettings } from '../settings.ts';
import { parseObject } from '../untrusted-json.ts';

const MAX_TRUST_ROOTS = 16;
const MAX_TRUST_ROOT_AGE_MS = 6 * 3600_000;
const ALWAYS = { start: new Date(0), end: new Date(8.64e15) };

/** Gives Sigstore trust roots: the policy's own or the host's, from text or through TUF. */
export class TrustRoots {
  readonly #settings: ImageSettings;
  readonly #traffic: Http;
  readonly #hostRoots: TrustRoots | undefined;
  readonly #known = new ExpiringCache<TrustMaterial>({ lifeMs: MAX_TRUST_ROOT_AGE_MS, maxEntries: MAX_TRUST_ROOTS });

  /** `hostRoots` serves the policies that name no root. The host's own mirror may be one that `traffic` cannot reach. */
  constructor(settings: ImageSettings, traffic: Http, hostRoots?: TrustRoots) {
    this.#settings = settings;
    this.#traffic = traffic;
    this.#hostRoots = hostRoots;
  }

  get({ trustedRoot, tuf }: Transparency): Promise<TrustMaterial> {
    if (this.#hostRoots && !trustedRoot && !tuf) return this.#hostRoots.get({});
    return this.#known.get(tuf?.mirror ?? '', JSON.stringify([trustedRoot, tuf]), async () =>
      parseTrustedRoot(trustedRoot ?? (tuf ? undefined : this.#settings.trustedRoot) ?? (await this.#update(tuf))),
    );
  }

  async #update(tuf: Transparency['tuf']): Promise<string> {
    try {
      await loadInTurns('tuf-js');
      const { download, fetchTrustedRoot } = await import('./tuf.ts');
      if (!tuf) return await fetchTrustedRoot(this.#traffic, this.#settings.tufMirror, this.#settings.tufRoot);
      const root = tuf.rootUrl
        ? await download(this.#traffic, tuf.rootUrl)
        : tuf.root && Buffer.from(tuf.root, 'base64');
      return await fetchTrustedRoot(this.#traffic, tuf.mirror, root ? root.toString() : undefined);
    } catch (error) {
      throw new Outage(`failed to get the Sigstore trust root: ${messageOf(error)}`);
    }
  }
}

function parseTrustedRoot(text: string): TrustMaterial {
  const root = TrustedRoot.fromJSON(parseObject(text, 'the trusted root'));
  const periods = [
    ...[...root.tlogs, ...root.ctlogs].map(({ publicKey }) => publicKey?.validFor),
    ...[...root.certificateAuthorities, ...root.timestampAuthorities].map(({ validFor }) => validFor),
  ];
  // The library would read such a period as having begun in 1970.
  if (periods.some((period) => period && !period.start))
    throw new Rejection('the trusted root has a validFor period with no start');
  return toTrustMaterial(root);
}

/** Describes a log that is known by its key alone. */
export function logWithKey(pem: string): TrustMaterial['tlogs'] {
  const publicKey = createPublicKey(pem);
  const logID = createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest();
  return [{ logID, baseURL: '', publicKey, validFor: ALWAYS }];
}
