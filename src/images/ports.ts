// This folder answers what rules ask about images: where a tag points, what an image's config says, and whether a
// signer has signed a digest. For `registry.example/app:1` and a key, a rule calls `resolve` and then `verify`.
//
//   registry/         speaks the distribution protocol, and finds credentials
//   cloud/            logs in to AWS, Google Cloud and Azure, and fetches public keys from a KMS
//   cosign/, notary/  read and check each kind of signature
//   trust/            checks certificate chains, timestamps and revocation, and fetches Sigstore's trust root
//
// A check throws a Rejection when the evidence is missing or wrong, and an Outage when a service could not be asked.
import { createHash } from 'node:crypto';
import { jsonLength } from '../pacing/slices.ts';
import { isKmsUri } from '../rules/classic/verify-images/kms-uri.ts';
import type {
  ImagePorts,
  ImageQuery,
  ManifestQuery,
  ImageRefusal,
  Signer,
  VerifyQuery,
} from '../runtime/image-ports.ts';
import { messageOf } from '../values/errors.ts';
import type { JsonObject } from '../values/json.ts';
import { once } from '../values/once.ts';
import { ExpiringCache, type Validity } from './cache.ts';
import { KmsKeys } from './cloud/kms.ts';
import { readMetadata } from './metadata.ts';
import { accessOf } from './registry/access.ts';
import { RegistryClient } from './registry/client.ts';
import { Repository } from './registry/repository.ts';
import { Traffic } from './registry/traffic.ts';
import { AccessDenied, reasonOf } from './rejection.ts';
import type { ImageSettings } from './settings.ts';
import type { Verifier } from './verifier.ts';

const DEFAULT_CACHE_MS = 3600_000;
const MAX_CACHE_ENTRIES = 10_000;
/** Entries are measured as JSON text. */
const MAX_CACHE_SIZE = 32 << 20;
const NOT_CACHED: ImageRefusal = { refused: 'not verified yet' };

type Statements = { statements: JsonObject[] };

type Caller = Omit<ImageQuery, 'reference'>;

export function liveImagePorts(settings: ImageSettings): Required<ImagePorts> {
  const images = new Images(settings);
  return {
    data: (query) => images.data(query),
    signatures: {
      resolve: (query) => images.resolve(query),
      verify: (query) => images.verify(query),
      readSignedManifests: (query) => images.readSignedManifests(query),
    },
  };
}

/**
 * Caches what was learnt of a digest, under all that the answer depended on. It never caches where a tag points, nor
 * a refusal, so a tag that moves and a signature that is added count at once.
 */
class Images {
  readonly #settings: ImageSettings;
  readonly #client: RegistryClient;
  readonly #kms: KmsKeys;
  readonly #cache: ExpiringCache<JsonObject>;
  readonly #verifiers: () => Promise<Record<'clusterWide' | 'namespaced', Verifier>>;

  constructor(settings: ImageSettings) {
    const traffic = new Traffic(settings);
    this.#settings = settings;
    this.#client = new RegistryClient(settings, traffic);
    this.#kms = new KmsKeys(traffic);
    this.#cache = new ExpiringCache<JsonObject>({
      lifeMs: settings.cacheMs ?? DEFAULT_CACHE_MS,
      maxEntries: MAX_CACHE_ENTRIES,
      size: { max: MAX_CACHE_SIZE, of: jsonLength },
    });
    this.#verifiers = once(async () => (await import('./verifier.ts')).createVerifiers(settings, traffic));
  }

  async data(query: ImageQuery): Promise<JsonObject> {
    try {
      const repository = this.#open(query);
      const { host, tag, digest: named } = repository.location;
      const digest = named || (await repository.resolve());
      const key = this.#keyOf(query, ['data', repository.name, digest]);
      const read = async (): Promise<JsonObject> => readMetadata(repository, await repository.manifest(digest));
      return { image: query.reference, identifier: named || tag, ...(await this.#cache.get(host, key, read)) };
    } catch (error) {
      throw new Error(`failed to fetch image descriptor: ${query.reference}, error: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }

  async resolve(query: ImageQuery): Promise<{ digest: string } | ImageRefusal> {
    try {
      return { digest: await this.#open(query).resolve() };
    } catch (error) {
      return refusalOf(error);
    }
  }

  /** A cached answer comes back without a promise, so that the rule does not have to wait. */
  verify(query: VerifyQuery): Statements | ImageRefusal | Promise<Statements | ImageRefusal> {
    try {
      const { cache = 'use', attestation } = query;
      const uri = kmsUriOf(query);
      const kmsKey = uri && this.#kms.peek(uri);
      if (uri && !kmsKey) {
        if (cache === 'only') return NOT_CACHED;
        return this.#withKmsKey(query).then((signer) => this.verify({ ...query, signer }), refusalOf);
      }
      // The cache is keyed by the public key itself, so nothing that an old key verified survives a rotation.
      const signer = { ...query.signer, ...kmsKey };
      const repository = this.#open(query);
      const { host, digest } = repository.location;
      const key = this.#keyOf(query, ['verify', repository.name, digest, signer, attestation]);
      const check = async (validity: Validity): Promise<Statements> => ({
        statements: await (await this.#verifierFor(query)).verify(repository, signer, attestation, validity),
      });
      const known = cache === 'bypass' ? undefined : this.#cache.confirmed(host, key, check);
      if (!known && cache === 'only') return NOT_CACHED;
      const answer = (known ?? this.#cache.reload(host, key, check)) as Statements | Promise<Statements>;
      return answer instanceof Promise ? answer.catch(refusalOf) : answer;
    } catch (error) {
      return refusalOf(error);
    }
  }

  async readSignedManifests(query: ManifestQuery): Promise<{ texts: string[] } | ImageRefusal> {
    const { source } = query;
    const verifier = await this.#verifierFor(query);
    try {
      const signer = await this.#withKmsKey(query);
      if ('annotations' in source) return { texts: await verifier.annotatedManifests(source.annotations, signer) };
      const repository = this.#open({ ...query, ...source });
      const digest = repository.location.digest || (await repository.resolve());
      const key = this.#keyOf(query, ['manifests', repository.name, digest, signer]);
      const read = async (validity: Validity): Promise<JsonObject> => ({
        texts: await verifier.imageManifests(repository, digest, signer, validity),
      });
      const { host } = repository.location;
      return (await (this.#cache.confirmed(host, key, read) ?? this.#cache.reload(host, key, read))) as {
        texts: string[];
      };
    } catch (error) {
      return refusalOf(error);
    }
  }

  async #withKmsKey<S extends Signer>(query: Caller & { signer: S }): Promise<S> {
    const uri = kmsUriOf(query);
    return uri ? { ...query.signer, ...(await this.#kms.get(uri)) } : query.signer;
  }

  #open(query: ImageQuery): Repository {
    return new Repository(this.#client, query.reference, accessOf(query, this.#settings));
  }

  #keyOf(caller: Caller, question: unknown[]): string {
    return createHash('sha256')
      .update(JSON.stringify([accessOf(caller, this.#settings), question]))
      .digest('base64');
  }

  async #verifierFor({ confinedTo }: Caller): Promise<Verifier> {
    return (await this.#verifiers())[confinedTo === undefined ? 'clusterWide' : 'namespaced'];
  }
}

function kmsUriOf({ signer, confinedTo }: Caller & { signer: Signer }): string | undefined {
  if (signer.scheme !== 'cosign' || !signer.key || !isKmsUri(signer.key)) return undefined;
  if (confinedTo === undefined) return signer.key;
  throw new AccessDenied(
    "a namespaced policy may not read a KMS with Thyra's identity: give the public key as PEM or in a Secret",
  );
}

function refusalOf(error: unknown): ImageRefusal {
  return { refused: reasonOf(error), ...(error instanceof AccessDenied && { accessDenied: true }) };
}
