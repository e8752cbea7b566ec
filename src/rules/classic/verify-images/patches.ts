import type { Resource } from '../../../kube/resource.ts';
import type { FoundImage } from '../images.ts';
import { valueAt } from '../../../values/json.ts';
import { applyPatch } from '../../../values/json/patch.ts';
import { formatPointer } from '../../../values/json/pointer.ts';

const ANNOTATION = 'kyverno.io/verify-images';

type Statuses = Readonly<Record<string, string>>;

/** Holds what earlier rules of a request wrote. The annotation's own text is never read, since anyone can write it. */
const written = new WeakMap<object, Statuses>();

/** Adds the digest to an image. Where the field holds more than the image, as in `oci://…`, the rest is kept. */
export function pinImage(resource: Resource, { path, info }: FoundImage, digest: string): Resource {
  const text = String(valueAt(resource, path));
  const start = text.indexOf('://') + 3;
  const value = `${start > 2 ? text.slice(0, start) : ''}${info.reference}@${digest}`;
  return applyPatch(resource, [{ op: 'replace', path: formatPointer(path), value }]) as Resource;
}

/** Adds an image to the annotation, which informs people and proves nothing. */
export function recordImage(resource: Resource, image: string, status: 'pass' | 'fail' | 'skip'): Resource {
  const before = resource.metadata?.annotations;
  const earlier = (before && written.get(before)) ?? {};
  const stands = earlier[image] === 'fail' || (status === 'skip' && earlier[image] === 'pass');
  const statuses = stands ? earlier : { ...earlier, [image]: status };
  const annotations = { ...before, [ANNOTATION]: JSON.stringify(statuses, Object.keys(statuses).toSorted()) };
  written.set(annotations, statuses);
  return { ...resource, metadata: { ...resource.metadata, annotations } };
}
