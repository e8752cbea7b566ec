import type { Resource } from '../kube/resource.ts';
import { formatLongJson, parseLongJson } from '../pacing/slices.ts';
import { valueAt, type Json, type JsonObject } from '../values/json.ts';
import { isLargerThan } from '../values/json/size.ts';
import { formatJson } from '../values/json/text.ts';
import { hasStatus, tolerate } from './api-error.ts';
import { OversizedError, readBounded } from './bounded-body.ts';
import { type Address, type Collection, formatPath, type QueryParameters } from './paths.ts';
import type { Exchange, Transport } from './transport.ts';

const MAX_RESPONSE_BYTES = 64 << 20;
const MAX_EVENT_CHARACTERS = 16 << 20;
const MAX_SILENCE_MS = 30_000;
/** A body of more values is written in slices. */
const LONG_BODY_VALUES = 10_000;
const PAGE_SIZE = 250;
const SELF_REVIEWS = { group: 'authorization.k8s.io', version: 'v1', resource: 'selfsubjectaccessreviews' };
const WATCH_SECONDS = 240;

export const FIELD_MANAGER = 'thyra';

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

export interface CallOptions {
  readonly body?: Json | undefined;
  readonly headers?: Readonly<Record<string, string>>;
  readonly maxBytes?: number;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal | undefined;
}

export interface Page {
  readonly items: Resource[];
  readonly resourceVersion: string;
}

export interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  readonly object: Resource;
}

type Named = Address & { readonly name: string };
type List = { apiVersion: string; kind: string; metadata: Record<string, string>; items: Resource[] | null };

/** The Kubernetes API on plain JSON. Any status but 2xx throws an ApiError, unless a method says otherwise. */
export class ApiClient {
  readonly #transport: Transport;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(transport: Transport, headers: Readonly<Record<string, string>> = {}) {
    this.#transport = transport;
    this.#headers = headers;
  }

  /** Gives a client that uses the same connections with the rights of another user. */
  impersonating(user: string): ApiClient {
    return new ApiClient(this.#transport, { 'impersonate-user': user });
  }

  async call(method: Exchange['method'], path: string, options: CallOptions = {}): Promise<Json> {
    const { body, headers, signal, maxBytes = MAX_RESPONSE_BYTES, timeoutMs = MAX_SILENCE_MS } = options;
    const isLong = isLargerThan(body, LONG_BODY_VALUES);
    const response = await this.#transport.send({
      method,
      path,
      headers: { accept: 'application/json, */*', 'content-type': 'application/json', ...this.#headers, ...headers },
      body: body === undefined ? undefined : isLong ? await formatLongJson(body) : formatJson(body),
      timeoutMs,
      signal,
    });
    const bytes = await readBounded(response.body, maxBytes);
    try {
      return bytes.length > 0 ? await parseLongJson(bytes) : null;
    } catch {
      // The parser's own message would quote the body, which may be a Secret.
      throw new Error(`the response from ${path} is not JSON`);
    }
  }

  /** Gives undefined where there is no such resource. */
  get(address: Named, options?: CallOptions): Promise<Resource | undefined> {
    return tolerate(this.#send('GET', address, {}, options), 404);
  }

  create(address: Address, body: Resource, query?: QueryParameters): Promise<Resource> {
    return this.#send('POST', address, query, { body });
  }

  /** Fails with 409 if the body has a resourceVersion that is no longer current. */
  replace(address: Named, body: Resource, options?: CallOptions & { query?: QueryParameters }): Promise<Resource> {
    return this.#send('PUT', address, options?.query, { ...options, body });
  }

  /** `apply` is server-side apply, forced. */
  patch(address: Named, type: keyof typeof PATCH_TYPES, body: Json): Promise<Resource> {
    const query = type === 'apply' ? { fieldManager: FIELD_MANAGER, force: true } : {};
    return this.#send('PATCH', address, query, { body, headers: { 'content-type': PATCH_TYPES[type] } });
  }

  /** Takes DeleteOptions, such as `preconditions`. It gives false where there was no such resource. */
  async delete(address: Named, options: JsonObject = {}): Promise<boolean> {
    return (await tolerate(this.#send('DELETE', address, {}, { body: options }), 404)) !== undefined;
  }

  /** Lists a page at a time. If etcd compacts the list's snapshot, this throws 410, or with `mayDrift` goes on in a newer one. */
  async *pages(collection: Collection, signal?: AbortSignal, mayDrift = false): AsyncGenerator<Page> {
    let limit = PAGE_SIZE;
    let next: string | undefined;
    for (;;) {
      const path = collectionPath(collection, { limit, continue: next });
      let list: List;
      try {
        list = (await this.call('GET', path, { headers: accept(collection, 'List'), signal })) as List;
      } catch (error) {
        if (mayDrift && hasStatus(error, 410) && error.resumeAt) {
          next = error.resumeAt;
          continue;
        }
        if (!(error instanceof OversizedError) || limit === 1) throw error;
        limit = Math.ceil(limit / 5);
        continue;
      }
      // The items of a built-in list do not say what they are.
      const type = { apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, '') };
      const items = (list.items ?? []).map((item) => (item.kind ? item : { ...type, ...item }));
      yield { items, resourceVersion: list.metadata.resourceVersion ?? '' };
      next = list.metadata.continue;
      if (!next) return;
    }
  }

  async list(collection: Collection, maxItems = Infinity): Promise<Resource[]> {
    const all: Resource[] = [];
    for await (const { items } of this.pages(collection)) {
      for (const item of items) all.push(item);
      if (all.length > maxItems) throw new Error(`a list of ${collection.resource} is past the limit of ${maxItems}`);
    }
    return all;
  }

  /** Makes one watch request, which the server ends after some minutes. Use a `Cache` to keep watching. */
  async *watch(
    collection: Collection,
    resourceVersion: string,
    signal: AbortSignal,
    onOpen?: () => void,
  ): AsyncGenerator<WatchEvent> {
    const timeoutSeconds = Math.round(WATCH_SECONDS * (1 + Math.random() / 2));
    const { body } = await this.#transport.send({
      method: 'GET',
      path: collectionPath(collection, { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds }),
      headers: { ...this.#headers, ...accept(collection, '') },
      timeoutMs: timeoutSeconds * 1000 + MAX_SILENCE_MS,
      isWatch: true,
      signal,
    });
    onOpen?.();
    const decoder = new TextDecoder();
    let partial = '';
    for await (const chunk of body) {
      const lines = decoder.decode(chunk as Buffer, { stream: true }).split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      if (partial.length > MAX_EVENT_CHARACTERS) {
        throw new Error(`a watch event is past the limit of ${MAX_EVENT_CHARACTERS} characters`);
      }
      for (const line of lines) if (line) yield (await parseLongJson(line)) as unknown as WatchEvent;
    }
  }

  /** Ends every watch request, in case its connection has died in silence. Each `Cache` resumes where it was. */
  restartWatches(): void {
    this.#transport.restartWatches();
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  async #send(
    method: Exchange['method'],
    address: Address,
    query?: QueryParameters,
    options?: CallOptions,
  ): Promise<Resource> {
    return (await this.call(method, formatPath(address, query), options)) as Resource;
  }
}

/** Whether the client's own user may do something. */
export async function mayDo(api: ApiClient, resourceAttributes: Record<string, string>): Promise<boolean> {
  return valueAt(await api.create(SELF_REVIEWS, { spec: { resourceAttributes } }), ['status', 'allowed']) === true;
}

function collectionPath(collection: Collection, query: QueryParameters): string {
  const { group, version, resource, namespace, labelSelector, fieldSelector } = collection;
  return formatPath({ group, version, resource, namespace }, { labelSelector, fieldSelector, ...query });
}

function accept({ metadataOnly }: Collection, suffix: 'List' | ''): Record<string, string> {
  const partial = `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1,`;
  return { accept: `${metadataOnly ? partial : ''}application/json` };
}
