import { subtle } from 'node:crypto';
import { takeTurn } from '../../pacing/pause.ts';
import { valueAt, type JsonObject } from '../../values/json.ts';
import { AccessDenied, Outage, Rejection } from '../rejection.ts';
import type { HttpResponse } from '../settings.ts';
import { readObject, readQuietly } from '../untrusted-json.ts';
import type { Access } from './access.ts';
import { deniedBy, isRefused, type Pull, type RegistryClient } from './client.ts';
import { locate, type RepositoryAddress } from './location.ts';
import { NotImplemented, Oversized } from './traffic.ts';

const MAX_MANIFEST_BYTES = 4 << 20;
const MAX_BLOB_BYTES = 16 << 20;
/** This limit covers all that one lookup reads. */
const MAX_TOTAL_BYTES = 64 << 20;
const MAX_LOOKUP_MS = 30_000;
const MAX_LAYERS = 1000;
const MAX_INDEX_ENTRIES = 25_000;
const MAX_REFERRERS = 100;
const MAX_REFERRER_PAGES = 10;
/** An error or a challenge may come in place of a small blob, and needs this much room. */
const MIN_RESPONSE_BYTES = 64 * 1024;

const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
const MANIFEST_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  OCI_INDEX,
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');
const EMPTY_CONFIG = 'application/vnd.oci.empty.v1+json';
const MANIFEST_PULL = { accept: MANIFEST_TYPES, maxBytes: MAX_MANIFEST_BYTES };
const DIGEST = /^sha(?:256|384|512):[a-f0-9]+$/;

export type Descriptor = {
  mediaType?: string;
  digest: string;
  size: number;
  artifactType?: string;
  annotations?: Record<string, string>;
  platform?: { os?: string; architecture?: string };
};

export interface ImageManifest {
  readonly digest: string;
  readonly bytes: Buffer;
  readonly content: JsonObject & {
    artifactType?: string;
    config?: Descriptor;
    layers?: Descriptor[];
    manifests?: Descriptor[];
  };
}

/** Reads a repository for one lookup, within that lookup's limits. Everything that it gives has been checked against its digest. */
export class Repository {
  readonly location: RepositoryAddress;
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

  /** Opens another repository with the same credentials. Without a name, it gives this one. */
  sibling(name: string | undefined): Repository {
    return name ? new Repository(this.#client, name, this.#access) : this;
  }

  /** Gives the digest that the reference points to now. It asks by HEAD, which no registry counts as a pull. */
  async resolve(): Promise<string> {
    const identifier = this.location.digest || this.location.tag;
    const head = await this.#head(identifier);
    const digest = head && (head.digest ?? (await this.#download(identifier))?.digest);
    if (!digest) throw this.#notFound(identifier);
    return digest;
  }

  async manifest(digest: string): Promise<ImageManifest> {
    const manifest = (await this.#cachedManifest(digest)) ?? (await this.#download(digest));
    if (!manifest) throw this.#notFound(digest);
    return manifest;
  }

  /**
   * Reads a tag or a digest that may not exist. It always asks the registry, so it notices that a signature was
   * deleted.
   */
  async findManifest(identifier: string): Promise<ImageManifest | undefined> {
    if (isDigest(identifier) && !this.#client.content.has(this.#keyOf(identifier))) return this.#download(identifier);
    const head = await this.#head(identifier);
    return head && ((head.digest && (await this.#cachedManifest(head.digest))) || this.#download(identifier));
  }

  /** Many blobs may arrive together, so what the caller does with each waits for its turn. */
  async blob(descriptor: Descriptor): Promise<Buffer> {
    const bytes = await this.#blob(descriptor);
    await takeTurn();
    return bytes;
  }

  async #blob({ digest, size }: Descriptor): Promise<Buffer> {
    if (!(size >= 0 && size <= MAX_BLOB_BYTES))
      throw new Rejection(`a blob is past the limit of ${MAX_BLOB_BYTES} bytes`);
    this.#spend(size);
    const route = `blobs/${checkedDigest(digest)}`;
    const maxBytes = Math.max(size, MIN_RESPONSE_BYTES);
    const cached = this.#client.content.get(this.#keyOf(digest));
    if (cached && cached.length <= maxBytes) return cached;
    const response = await this.#pull({ route, accept: '*/*', maxBytes }).catch((error: unknown) => {
      // Whoever can push writes the size, and must not be able to turn a verdict into an outage with it.
      throw error instanceof Oversized ? new Rejection(`the blob ${digest} is larger than its descriptor says`) : error;
    });
    const bytes = this.#bodyOf(response);
    await checkContent(bytes, digest);
    this.#client.content.set(this.#keyOf(digest), bytes);
    return bytes;
  }

  /** Gives the manifests that are attached to a digest and have a wanted artifact type, the newest last. */
  async referrers(digest: string, isWanted: (artifactType: string) => boolean): Promise<ImageManifest[]> {
    // Some clients list a referrer under the type of its empty config, so only its manifest can tell.
    const candidates = (await this.#listReferrers(digest)).filter(
      ({ artifactType }) => !artifactType || artifactType === EMPTY_CONFIG || isWanted(artifactType),
    );
    if (candidates.length > MAX_REFERRERS)
      throw new Rejection(`the image is past the limit of ${MAX_REFERRERS} referrers`);
    const manifests = await Promise.all(
      candidates.map((candidate) => this.findManifest(checkedDigest(candidate.digest))),
    );
    const wanted = manifests.flatMap((manifest) =>
      manifest && isWanted(manifest.content.artifactType ?? manifest.content.config?.mediaType ?? '') ? [manifest] : [],
    );
    // A registry may list referrers in any order.
    return wanted.toSorted((a, b) => createdAt(a) - createdAt(b));
  }

  async #listReferrers(digest: string): Promise<Descriptor[]> {
    const found: Descriptor[] = [];
    let query = '';
    for (let page = 0; page < MAX_REFERRER_PAGES; page++) {
      const route = `referrers/${checkedDigest(digest)}${query}`;
      const pull = this.#pull({ route, accept: OCI_INDEX, maxBytes: MAX_MANIFEST_BYTES, mayBeUnsupported: true });
      const response = page === 0 ? await pull.catch(unlessUnsupported) : await pull;
      // Harbor and Artifactory have answered 401, 403, 501 and a web page where the specification says 404.
      if (!response || (page === 0 && !(await isReferrerList(response)))) {
        return (await this.findManifest(tagFor(digest)))?.content.manifests ?? [];
      }
      this.#spend(response.body.length);
      const index = await readManifest(this.#bodyOf(response), 'a list of referrers');
      found.push(...(index.manifests ?? []));
      // Only the query of the link is taken, so that it cannot lead credentials elsewhere.
      query = /^<[^>?]*(\?[^>#]*)>\s*;\s*rel="?next/.exec(String(response.headers.link ?? ''))?.[1] ?? '';
      if (!query) return found;
    }
    throw new Rejection(`the list of referrers is past the limit of ${MAX_REFERRER_PAGES} pages`);
  }

  /** Gives undefined if there is no such manifest, and no digest if only a GET can tell. */
  async #head(identifier: string): Promise<{ digest?: string } | undefined> {
    const response = await this.#pull({ ...MANIFEST_PULL, method: 'HEAD', route: manifestRoute(identifier) }).catch(
      (error: unknown) => {
        if (!(error instanceof NotImplemented)) throw error;
      },
    );
    if (response?.status === 404) return undefined;
    if (response?.status !== 200) return {};
    const digest = isDigest(identifier) ? identifier : String(response.headers['docker-content-digest']);
    return /^sha(?:256:[a-f\d]{64}|512:[a-f\d]{128})$/.test(digest) ? { digest } : {};
  }

  async #download(identifier: string): Promise<ImageManifest | undefined> {
    const response = await this.#pull({ ...MANIFEST_PULL, route: manifestRoute(identifier) });
    if (response.status === 404) return undefined;
    const bytes = this.#bodyOf(response);
    if (isDigest(identifier)) await checkContent(bytes, identifier);
    const manifest = await this.#toManifest(isDigest(identifier) ? identifier : await digestOf(bytes, 'sha256'), bytes);
    this.#client.content.set(this.#keyOf(manifest.digest), bytes);
    return manifest;
  }

  async #cachedManifest(digest: string): Promise<ImageManifest | undefined> {
    const bytes = this.#client.content.get(this.#keyOf(digest));
    return bytes && this.#toManifest(digest, bytes);
  }

  async #toManifest(digest: string, bytes: Buffer): Promise<ImageManifest> {
    this.#spend(bytes.length);
    return { digest, bytes, content: await readManifest(bytes, 'a manifest') };
  }

  /** What one set of credentials has read is never served under another. */
  #keyOf(digest: string): string {
    return JSON.stringify([this.name, this.#access, digest]);
  }

  async #pull(request: Omit<Pull, 'location' | 'access'>): Promise<HttpResponse> {
    if (performance.now() > this.#deadline)
      throw new Outage(`${this.name} took more than the limit of ${MAX_LOOKUP_MS} ms`);
    return this.#client.pull({ ...request, location: this.location, access: this.#access });
  }

  #notFound(identifier: string): Rejection {
    return new Rejection(
      `${this.name}${isDigest(identifier) ? '@' : ':'}${identifier} was not found: manifest unknown`,
    );
  }

  #spend(bytes: number): void {
    this.#bytesLeft -= bytes;
    if (this.#bytesLeft < 0) throw new Rejection(`the evidence is past the limit of ${MAX_TOTAL_BYTES} bytes`);
  }

  #bodyOf(response: HttpResponse): Buffer {
    if (response.status === 200) return response.body;
    if (isRefused(response)) throw deniedBy(this.location, response);
    throw new Rejection(`${this.name}: it could not be read (status ${response.status})`);
  }
}

async function readManifest(bytes: Buffer, what: string): Promise<ImageManifest['content']> {
  const content: ImageManifest['content'] = await readObject(bytes, what);
  if (Number(content.layers?.length) > MAX_LAYERS || Number(content.manifests?.length) > MAX_INDEX_ENTRIES) {
    throw new Rejection(`${what} is past the limit of ${MAX_LAYERS} layers or ${MAX_INDEX_ENTRIES} manifests`);
  }
  return content;
}

function createdAt({ content }: ImageManifest): number {
  return Date.parse(String(valueAt(content, ['annotations', 'org.opencontainers.image.created']))) || 0;
}

function unlessUnsupported(error: unknown): undefined {
  if (!(error instanceof NotImplemented || error instanceof AccessDenied)) throw error;
}

async function isReferrerList({ status, headers, body }: HttpResponse): Promise<boolean> {
  if (status !== 200) return false;
  return /rel="?next/.test(String(headers.link)) || Array.isArray(valueAt(await readQuietly(body), ['manifests']));
}

function isDigest(identifier: string): boolean {
  return identifier.includes(':');
}

function manifestRoute(identifier: string): string {
  return `manifests/${isDigest(identifier) ? checkedDigest(identifier) : encodeURIComponent(identifier)}`;
}

/** Gives the stem of the tags under which a digest's signatures and referrers are kept. */
export function tagFor(digest: string): string {
  return digest.replace(':', '-');
}

/** This hashes off the main thread. */
async function digestOf(bytes: Buffer, algorithm: string): Promise<string> {
  const hash = await subtle.digest(algorithm.replace('sha', 'SHA-'), bytes);
  return `${algorithm}:${Buffer.from(hash).toString('hex')}`;
}

function checkedDigest(digest: string): string {
  if (!DIGEST.test(digest)) throw new Rejection('a descriptor has no valid digest');
  return digest;
}

async function checkContent(bytes: Buffer, digest: string): Promise<void> {
  if ((await digestOf(bytes, digest.slice(0, digest.indexOf(':')))) !== digest) {
    throw new Rejection(`the registry's content does not match the digest ${digest}`);
  }
}
