import { valueAt, type JsonObject } from '../values/json.ts';
import type { ImageManifest, Repository } from './registry/repository.ts';
import { acceptedOf, Rejection } from './rejection.ts';
import { readObject } from './untrusted-json.ts';

/** Gives the referrers of one type that `check` accepts, each as its manifest with its one layer as `predicate`. */
export async function readReferrers(
  repository: Repository,
  digest: string,
  artifactType: string,
  check?: (referrerDigest: string) => Promise<void>,
): Promise<JsonObject[]> {
  const read = async (referrer: ImageManifest): Promise<JsonObject> => {
    // The list of referrers is not signed. The subject is, as part of the manifest.
    if (valueAt(referrer.content, ['subject', 'digest']) !== digest) throw new Rejection('it is for another image');
    await check?.(referrer.digest);
    const [layer, ...others] = referrer.content.layers ?? [];
    if (!layer || others.length > 0) throw new Rejection('it does not have exactly one layer');
    return { ...referrer.content, predicate: await readObject(await repository.blob(layer), 'the attestation') };
  };
  const referrers = await repository.referrers(digest, (type) => type === artifactType);
  return acceptedOf(referrers, read, {
    headline: `no matching attestations found with type ${artifactType}`,
    all: true,
  });
}
