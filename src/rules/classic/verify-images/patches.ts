import type { Resource } from '../../../kube/resource.ts';
import type { FoundImage } from '../images.ts';
import { valueAt } from '../../../values/json.ts';
import { applyPatch } from '../../../values/json/patch.ts';
import { formatPointer } from '../../../values/json/pointer.ts';
import { meter } from '../../../values/meter.ts';

const ANNOTATION = 'kyverno.io/verify-images';

/** Holds what earlier rules of a request wrote. The annotation's own text is never read, since anyone can write it. */
const written = new WeakMap<object, ReadonlyMap<string, string>>();

/** Adds the digest to an image. Where the field holds more than the image, as in `oci://…`, the rest is kept. */
export function pinImage(resource: Resource, { path, info }: FoundImage, digest: string): Resource {
  const text = String(valueAt(resource, path));
  const start = text.indexOf('://') + 3;
  const value = `${start > 2 ? text.slice(0, start) : ''}${info.reference}@${digest}`;
  return applyPatch(resource, [{ op: 'replace', path: formatPointer(path), value }]) as Resource;
}

export type ImageStatus = readonly [image: string, status: 'pass' | 'fail' | 'skip'];

/** Adds images to the annotation, which informs people and proves nothing. */
export function recordImages(resource: Resource, images: readonly ImageStatus[]): Resource {
  if (images.length === 0) return resource;
  const before = resource.metadata?.annotations;
  const statuses = new Map(before && written.get(before));
  meter(20 * (statuses.size + images.length));
  for (const [image, status] of images) {
    const earlier = statuses.get(image);
    if (earlier !== 'fail' && !(status === 'skip' && earlier === 'pass')) statuses.set(image, status);
  }
  const members = [...statuses.keys()].sort().map((image) => `${JSON.stringify(image)}:"${statuses.get(image)}"`);
  const annotations = { ...before, [ANNOTATION]: `{${members.join(',')}}` };
  written.set(annotations, statuses);
  return { ...resource, metadata: { ...resource.metadata, annotations } };
}
