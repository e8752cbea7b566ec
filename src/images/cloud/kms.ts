import { parseKmsUri } from '../../rules/classic/verify-images/kms-uri.ts';
import { ExpiringCache } from '../cache.ts';
import type { Http } from '../registry/traffic.ts';
import { Rejection } from '../rejection.ts';
import { CloudApi, type KmsKey } from './api.ts';
import { VENDORS } from './vendors.ts';

/** A rotated or disabled key stops counting within this time. */
const KEY_LIFE_MS = 5 * 60_000;
const MAX_KEYS = 1000;

const SERVICES = {
  awskms: VENDORS.aws,
  gcpkms: VENDORS.google,
  azurekms: VENDORS.azure,
  hashivault: VENDORS.vault,
};

/** Fetches public keys by their URIs. Signatures are then checked locally, so a KMS is not asked about each image. */
export class KmsKeys {
  readonly #http: Http;
  readonly #keys = new ExpiringCache<KmsKey>({ lifeMs: KEY_LIFE_MS, maxEntries: MAX_KEYS });

  constructor(http: Http) {
    this.#http = http;
  }

  peek(uri: string): KmsKey | undefined {
    return this.#keys.peek(uri);
  }

  async get(uri: string): Promise<KmsKey> {
    const name = parseKmsUri(uri);
    if ('expected' in name) throw new Rejection(`a KMS key must be ${name.expected}`);
    return this.#keys.get(name.scheme, uri, async () => {
      const service = await SERVICES[name.scheme]();
      return CloudApi.run(this.#http, `failed to fetch the key ${uri}`, (api) => service.publicKey(api, name));
    });
  }
}
