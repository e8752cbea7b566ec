import { namesRegistry, parseImageReference } from './image-reference.ts';

export interface ImageSettings {
  readonly defaultRegistry: string;
  readonly spellDefaultRegistry: boolean;
}

/** With its registry, and with its digest or else its tag: `nginx` is `docker.io/nginx:latest`. */
export function normalizeImage(image: string, settings: ImageSettings): string {
  const { registry, path, tag, digest } = parseImageReference(image, settings.defaultRegistry);
  const spelt = registry !== '' && (settings.spellDefaultRegistry || namesRegistry(image));
  return `${spelt ? `${registry}/` : ''}${path}${digest ? `@${digest}` : `:${tag || 'latest'}`}`;
}
