import { createHash } from 'node:crypto';
import type { JsonObject } from '../../values/json.ts';
import { Outage, Rejection } from '../rejection.ts';
import type { HttpResponse } from '../settings.ts';
import { parseObject } from '../untrusted-json.ts';
import type { Access } from './access.ts';
import type { RegistryClient } from './client.ts';
import { locate, type Location } from './location.ts';
import { Flood } from './traffic.ts';

const MAX_MANIFEST_BYTES = 4 << 20;
const MAX_BLOB_BYTES = 16 << 20;
/** For all that one lookup reads. */
const MAX_TOTAL_BYTES = 64 << 20;
const MAX_LOOKUP_MS = 30_000;
const MAX_REFERRERS = 100;
const MAX_REFERRER_PAGES = 10;
/** Room for an error or a challenge in place of a small blob. */
const MIN_RESPONSE_BYTES = 64 * 1024;

const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
const MANIFEST_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  OCI_INDEX,
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');
const EMPTY_CONFIG = 'application/vnd.oci.empty.v1+json';
const DIGEST = /^sha(?:256|384|512):[a-f0-9]+$/;

export type Descriptor = {
  mediaType?: string;
  digest: string;
  size: number;
  artifactType?: string;
  annotations?: Record<string, string>;
  platform?: { os?: string; architecture?: string };
};

export interface Manifest {
  readonly digest: string;
  readonly bytes: Buffer;
  readonly content: JsonObject & {
    artifactType?: string;
    config?: Descriptor;
    layers?: Descriptor[];
    manifests?: Descriptor[];
  };
}

/** One lookup's view of a repository. Everything that it gives has been checked against its digest. */
export class Repository {
  readonly location: Location;
  readonly #client: RegistryClient;
  readonly #access: Access;
  readonly #deadline = performance.now() + MAX_LOOKUP_MS;
  #bytesLeft = MAX_TOTAL_BYTES;

  constructor(client: RegistryClient, reference: string, access: Access) {
    this.location = locate(reference);
    this.#client = client;
    this.#access = access;
  }

  get name(): string {
    return `${this.location.host}/${this.location.path}`;
  }

  /** Another repository, read with the same rights. Without a name it is this one. */
  sibling(name: string | undefined): Repository {
    return name ? new Repository(this.#client, name, this.#access) : this;
  }

  async manifest(identifier: string): Promise<Manifest> {
    const manifest = await this.findManifest(identifier);
    if (manifest) return manifest;
    throw new Rejection(
      `${this.name}${identifier.includes(':') ? '@' : ':'}${identifier} was not found: manifest unknown`,
    );
  }

  async findManifest(identifier: string): Promise<Manifest | undefined> {
    const isDigest = identifier.includes(':');
    const route = `manifests/${isDigest ? checkedDigest(identifier) : encodeURIComponent(identifier)}`;
    const response = await this.#get(route, MANIFEST_TYPES, MAX_MANIFEST_BYTES);
    if (response.status === 404) return undefined;
    const bytes = this.#bodyOf(response);
    if (isDigest) checkContent(bytes, identifier);
    return {
      digest: isDigest ? identifier : digestOf(bytes, 'sha256'),
      bytes,
      content: parseObject(bytes, 'a manifest'),
    };
  }

  async blob({ digest, size }: Descriptor): Promise<Buffer> {
    if (!(size >= 0 && size <= MAX_BLOB_BYTES))
      throw new Rejection(`a blob is past the limit of ${MAX_BLOB_BYTES} bytes`);
    this.#spend(size);
    const route = `blobs/${checkedDigest(digest)}`;
    const response = await this.#get(route, '*/*', Math.max(size, MIN_RESPONSE_BYTES), false).catch(
      (error: unknown) => {
        // Whoever can push writes the size, and must not be able to turn a verdict into an outage with it.
        throw error instanceof Flood ? new Rejection(`the blob ${digest} is larger than its descriptor says`) : error;
      },
    );
    const bytes = this.#bodyOf(response);
    checkContent(bytes, digest);
    return bytes;
  }

  /** The manifests that are attached to a digest and have an artifact type that is wanted. */
  async referrers(digest: string, isWanted: (artifactType: string) => boolean): Promise<Manifest[]> {
    // Some clients list a referrer under the type of its empty config, so only its manifest can tell.
    const candidates = (await this.#listReferrers(digest)).filter(
      ({ artifactType }) => !artifactType || artifactType === EMPTY_CONFIG || isWanted(artifactType),
    );
    if (candidates.length > MAX_REFERRERS)
      throw new Rejection(`the image is past the limit of ${MAX_REFERRERS} referrers`);
    const manifests = await Promise.all(
      candidates.map((candidate) => this.findManifest(checkedDigest(candidate.digest))),
    );
    return manifests.flatMap((manifest) =>
      manifest && isWanted(manifest.content.artifactType ?? manifest.content.config?.mediaType ?? '') ? [manifest] : [],
    );
  }

  async #listReferrers(digest: string): Promise<Descriptor[]> {
    const found: Descriptor[] = [];
    let query = '';
    for (let page = 0; page < MAX_REFERRER_PAGES; page++) {
      const response = await this.#get(`referrers/${checkedDigest(digest)}${query}`, OCI_INDEX, MAX_MANIFEST_BYTES);
      if (page === 0 && [400, 404, 405, 406].includes(response.status)) {
        return (await this.findManifest(tagFor(digest)))?.content.manifests ?? [];
      }
      const index: Manifest['content'] = parseObject(this.#bodyOf(response), 'a list of referrers');
      found.push(...(index.manifests ?? []));
      // Only the query of the link is taken, so that it cannot lead credentials elsewhere.
      query = /^<[^>?]*(\?[^>#]*)>\s*;\s*rel="?next/.exec(String(response.headers.link ?? ''))?.[1] ?? '';
      if (!query) return found;
    }
    throw new Rejection(`the list of referrers is past the limit of ${MAX_REFERRER_PAGES} pages`);
  }

  async #get(route: string, accept: string, maxBytes: number, charged = true): Promise<HttpResponse> {
    if (performance.now() > this.#deadline)
      throw new Outage(`${this.name} took more than the limit of ${MAX_LOOKUP_MS} ms`);
    const response = await this.#client.get({ location: this.location, access: this.#access, route, accept, maxBytes });
    if (charged) this.#spend(response.body.length);
    return response;
  }

  #spend(bytes: number): void {
    this.#bytesLeft -= bytes;
    if (this.#bytesLeft < 0) throw new Rejection(`the evidence is past the limit of ${MAX_TOTAL_BYTES} bytes`);
  }

  #bodyOf({ status, body }: HttpResponse): Buffer {
    if (status === 200) return body;
    const cause = status === 401 || status === 403 ? 'access is denied' : 'it could not be read';
    throw new Rejection(`${this.name}: ${cause} (status ${status})`);
  }
}

/** The stem of the tags under which a digest's signatures and referrers are kept. */
export function tagFor(digest: string): string {
  return digest.replace(':', '-');
}

function digestOf(bytes: Buffer, algorithm: string): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
}

function checkedDigest(digest: string): string {
  if (!DIGEST.test(digest)) throw new Rejection('a descriptor has no valid digest');
  return digest;
}

function checkContent(bytes: Buffer, digest: string): void {
  if (digestOf(bytes, digest.slice(0, digest.indexOf(':'))) !== digest) {
    throw new Rejection(`the registry's content does not match the digest ${digest}`);
  }
}
