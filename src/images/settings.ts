import type { Resource } from '../kube/resource.ts';

interface HttpRequest {
  readonly url: string;
  readonly method?: 'GET' | 'HEAD' | 'POST' | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | Uint8Array | undefined;
  readonly insecure?: boolean | undefined;
  readonly caBundle?: string | undefined;
  /** A namespaced policy chose the URL, so a server holds the request to public addresses. */
  readonly namespaced?: boolean | undefined;
  readonly maxBytes: number;
  readonly timeoutMs?: number | undefined;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: Buffer;
}

/** The host's outbound client. It follows redirects without credentials, and throws an OversizedError past `maxBytes`. */
export type Send = (request: HttpRequest) => Promise<HttpResponse>;

export interface ImageSettings {
  readonly send: Send;
  readonly getSecret: (namespace: string, name: string) => Resource | undefined | Promise<Resource | undefined>;
  /** A cluster-wide policy's Secrets are in this namespace, unless it names another. */
  readonly namespace: string;
  /** Every cluster-wide policy may use these pull Secrets. */
  readonly pullSecrets?: readonly string[] | undefined;
  /** Every cluster-wide policy may use these sources of credentials. By default it may use all of them. */
  readonly providers?: readonly string[] | undefined;
  readonly allowInsecureRegistry?: boolean | undefined;
  /** The text of a Sigstore trusted_root.json, which stands in for TUF. */
  readonly trustedRoot?: string | undefined;
  readonly tufMirror?: string | undefined;
  /** The text of the mirror's first root.json. */
  readonly tufRoot?: string | undefined;
  /** Zero turns the cache off. */
  readonly cacheMs?: number | undefined;
  readonly requestTimeoutMs?: number | undefined;
  /** This stands in for the process's environment when DOCKER_CONFIG, GITHUB_TOKEN and credential helpers are read. */
  readonly env?: NodeJS.ProcessEnv | undefined;
}
