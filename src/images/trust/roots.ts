import { createHash, createPublicKey } from 'node:crypto';
import { TrustedRoot } from '@sigstore/protobuf-specs';
import { toTrustMaterial, type TrustMaterial } from '@sigstore/verify';
import { LRUCache } from 'lru-cache';
import type { Transparency } from '../../runtime/image-ports.ts';
import { messageOf } from '../../values/errors.ts';
import { Flights } from '../flights.ts';
import type { Traffic } from '../registry/traffic.ts';
import { Outage } from '../rejection.ts';
import type { ImageSettings } from '../settings.ts';
import { parseObject } from '../untrusted-json.ts';

const MAX_TRUST_ROOTS = 16;
const MAX_TRUST_ROOT_AGE_MS = 6 * 3600_000;
const ALWAYS = { start: new Date(0), end: new Date(8.64e15) };

/** Sigstore trust roots: the policy's own, or the host's, as text or through TUF. */
export class TrustRoots {
  readonly #settings: ImageSettings;
  readonly #traffic: Traffic;
  readonly #known = new LRUCache<string, TrustMaterial>({ max: MAX_TRUST_ROOTS, ttl: MAX_TRUST_ROOT_AGE_MS });
  readonly #flights = new Flights();

  constructor(settings: ImageSettings, traffic: Traffic) {
    this.#settings = settings;
    this.#traffic = traffic;
  }

  async get({ trustedRoot, tuf }: Transparency): Promise<TrustMaterial> {
    const key = JSON.stringify([trustedRoot, tuf]);
    return (
      this.#known.get(key) ??
      this.#flights.join(key, async () => {
        const text = trustedRoot ?? (tuf ? undefined : this.#settings.trustedRoot) ?? (await this.#update(tuf));
        const material = toTrustMaterial(TrustedRoot.fromJSON(parseObject(text, 'the trusted root')));
        this.#known.set(key, material);
        return material;
      })
    );
  }

  async #update(tuf: Transparency['tuf']): Promise<string> {
    try {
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

/** A log that is known by its key alone. */
export function logWithKey(pem: string, baseURL = ''): TrustMaterial['tlogs'] {
  const publicKey = createPublicKey(pem);
  const logID = createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest();
  return [{ logID, baseURL, publicKey, validFor: ALWAYS }];
}
