import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ImagePorts, ImageQuery, ManifestQuery, Refusal, VerifyQuery } from '../runtime/image-ports.ts';
import { messageOf } from '../values/errors.ts';
import { formatJson } from '../values/json/text.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { Flights } from './flights.ts';
import { readMetadata } from './metadata.ts';
import { accessOf } from './registry/access.ts';
import { RegistryClient } from './registry/client.ts';
import { Repository, type Manifest } from './registry/repository.ts';
import { Traffic } from './registry/traffic.ts';
import { reasonOf } from './rejection.ts';
import type { ImageSettings } from './settings.ts';
import type { Verifier } from './verifier.ts';

const DEFAULT_CACHE_MS = 3600_000;
const MAX_CACHE_ENTRIES = 10_000;
/** Of the entries as JSON text. */
const MAX_CACHE_SIZE = 32 << 20;

type Statements = { statements: JsonObject[] };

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
  readonly #traffic: Traffic;
  readonly #client: RegistryClient;
  readonly #flights = new Flights();
  readonly #cache: LRUCache<string, JsonObject> | undefined;
  #loading: Promise<Verifier> | undefined;

  constructor(settings: ImageSettings) {
    const { cacheMs = DEFAULT_CACHE_MS } = settings;
    this.#settings = settings;
    this.#traffic = new Traffic(settings);
    this.#client = new RegistryClient(settings, this.#traffic);
    const bounds = { max: MAX_CACHE_ENTRIES, maxSize: MAX_CACHE_SIZE, ttl: Math.ceil(cacheMs) };
    this.#cache =
      cacheMs > 0 ? new LRUCache({ ...bounds, sizeCalculation: (value) => formatJson(value).length }) : undefined;
  }

  async data(query: ImageQuery): Promise<JsonObject> {
    try {
      const repository = this.#open(query);
      const { tag, digest } = repository.location;
      const top = digest ? undefined : await repository.manifest(tag);
      const key = this.#keyOf(query, ['data', repository.name, top?.digest ?? digest]);
      const read = async (): Promise<JsonObject> => readMetadata(repository, top ?? (await this.#top(repository)));
      const metadata = this.#cache?.get(key) ?? (await this.#remember(key, read));
      return { image: query.reference, identifier: digest || tag, ...metadata };
    } catch (error) {
      throw new Error(`failed to fetch image descriptor: ${query.reference}, error: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }

  resolve(query: ImageQuery): Promise<{ digest: string } | Refusal> {
    return orRefusal(async () => ({ digest: (await this.#top(this.#open(query))).digest }));
  }

  verify(query: VerifyQuery): Statements | Refusal | Promise<Statements | Refusal> {
    try {
      const { cache = 'use', signer, attestation } = query;
      const repository = this.#open(query);
      const key = this.#keyOf(query, ['verify', repository.name, repository.location.digest, signer, attestation]);
      const known = cache === 'bypass' ? undefined : (this.#cache?.get(key) as Statements | undefined);
      if (known || cache === 'only') return known ?? { refused: 'not verified yet' };
      const check = async (): Promise<Statements> => ({
        statements: await (await this.#verifier()).verify(repository, query),
      });
      return orRefusal(() => this.#remember(key, check));
    } catch (error) {
      return { refused: reasonOf(error) };
    }
  }

  async readSignedManifests({ source, signer, ...query }: ManifestQuery): Promise<{ documents: Json[] } | Refusal> {
    const verifier = await this.#verifier();
    return orRefusal(async () => {
      if ('annotations' in source) return { documents: await verifier.annotatedManifests(source.annotations, signer) };
      const repository = this.#open({ ...query, ...source });
      const digest = repository.location.digest || (await this.#top(repository)).digest;
      const key = this.#keyOf(query, ['manifests', repository.name, digest, signer]);
      const read = async (): Promise<{ documents: Json[] }> => ({
        documents: await verifier.imageManifests(repository, digest, signer),
      });
      return (this.#cache?.get(key) as { documents: Json[] } | undefined) ?? this.#remember(key, read);
    });
  }

  #open(query: ImageQuery): Repository {
    return new Repository(this.#client, query.reference, accessOf(query, this.#settings));
  }

  #top(repository: Repository): Promise<Manifest> {
    return repository.manifest(repository.location.digest || repository.location.tag);
  }

  #keyOf(query: Omit<ImageQuery, 'reference'>, question: unknown[]): string {
    return createHash('sha256')
      .update(JSON.stringify([accessOf(query, this.#settings), question]))
      .digest('base64');
  }

  #remember<T extends JsonObject>(key: string, learn: () => Promise<T>): Promise<T> {
    return this.#flights.join(key, async () => {
      const value = await learn();
      this.#cache?.set(key, value);
      return value;
    });
  }

  #verifier(): Promise<Verifier> {
    return (this.#loading ??= import('./verifier.ts').then(
      (module) => new module.Verifier(this.#settings, this.#traffic),
    ));
  }
}

function orRefusal<T>(ask: () => Promise<T>): Promise<T | Refusal> {
  return ask().catch((error: unknown) => ({ refused: reasonOf(error) }));
}
