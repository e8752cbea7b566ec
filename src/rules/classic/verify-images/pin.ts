import type { Resource } from '../../../kube/resource.ts';
import type { FoundImage } from '../images.ts';
import { valueAt } from '../../../values/json.ts';
import { applyPatch } from '../../../values/json/patch.ts';
import { formatPointer } from '../../../values/json/pointer.ts';

/** Adds the digest to an image. Where the field holds more than the image, as in `oci://…`, the rest is kept. */
export function pinImage(resource: Resource, { path, info }: FoundImage, digest: string): Resource {
  const text = String(valueAt(resource, path));
  const start = text.indexOf('://') + 3;
  const value = `${start > 2 ? text.slice(0, start) : ''}${info.reference}@${digest}`;
  return applyPatch(resource, [{ op: 'replace', path: formatPointer(path), value }]) as Resource;
}
