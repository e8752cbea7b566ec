import { namesRegistry, parseImageReference } from './image-reference.ts';

export interface RegistryDefaults {
  readonly defaultRegistry: string;
  readonly spellDefaultRegistry: boolean;
}

/** An image as policies see it. It has a tag or a digest or both. */
export type ImageInfo = {
  registry?: string;
  path: string;
  name: string;
  tag?: string;
  digest?: string;
  reference: string;
  referenceWithTag: string;
};

/** The full reference has a registry, and a digest or else a tag. For `nginx` it is `docker.io/nginx:latest`. */
export function describeImage(text: string, settings: RegistryDefaults): ImageInfo {
  const { path, name, digest, ...parsed } = parseImageReference(text, settings.defaultRegistry);
  const registry = settings.spellDefaultRegistry || namesRegistry(text) ? parsed.registry : '';
  const tag = parsed.tag || (digest ? '' : 'latest');
  const repository = registry ? `${registry}/${path}` : path;
  return {
    ...(registry && { registry }),
    path,
    name,
    ...(tag && { tag }),
    ...(digest && { digest }),
    reference: digest ? `${repository}@${digest}` : `${repository}:${tag}`,
    referenceWithTag: `${repository}:${tag}`,
  };
}

export function normalizeImage(text: string, settings: RegistryDefaults): string {
  return describeImage(text, settings).reference;
}
