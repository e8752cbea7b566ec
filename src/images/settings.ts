import type { Resource } from '../kube/resource.ts';

interface HttpRequest {
  readonly url: string;
  readonly method?: 'GET' | 'POST' | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | undefined;
  readonly insecure?: boolean | undefined;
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
  /** Where a cluster-wide policy's Secrets are, unless it says otherwise. */
  readonly namespace: string;
  /** Pull Secrets for every cluster-wide policy. */
  readonly pullSecrets?: readonly string[] | undefined;
  readonly allowInsecureRegistry?: boolean | undefined;
  /** The text of a Sigstore trusted_root.json, which stands in for TUF. */
  readonly trustedRoot?: string | undefined;
  readonly tufMirror?: string | undefined;
  /** The text of the mirror's first root.json. */
  readonly tufRoot?: string | undefined;
  /** Zero turns the cache off. */
  readonly cacheMs?: number | undefined;
  readonly requestTimeoutMs?: number | undefined;
  /** For DOCKER_CONFIG, GITHUB_TOKEN and credential helpers. By default the process's own. */
  readonly env?: NodeJS.ProcessEnv | undefined;
}
