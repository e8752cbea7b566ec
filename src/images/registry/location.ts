import { parseImageReference } from '../../kube/image-reference.ts';

export const DOCKER_HUB = 'index.docker.io';

const DOCKER_HUB_NAMES = new Set(['docker.io', 'registry-1.docker.io', DOCKER_HUB]);

export interface RepositoryAddress {
  readonly host: string;
  readonly path: string;
  /** The tag is empty where the reference has a digest alone. */
  readonly tag: string;
  readonly digest: string;
}

export function canonicalHost(host: string): string {
  const lower = host.toLowerCase();
  return DOCKER_HUB_NAMES.has(lower) ? DOCKER_HUB : lower;
}

export function locate(reference: string): RepositoryAddress {
  const { registry, path, tag, digest } = parseImageReference(reference, DOCKER_HUB);
  const host = canonicalHost(registry);
  const isOfficial = host === DOCKER_HUB && !path.includes('/');
  return { host, path: isOfficial ? `library/${path}` : path, tag: tag || (digest ? '' : 'latest'), digest };
}

export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?$/.test(host);
}
