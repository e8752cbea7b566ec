import type { Resource } from '../../../kube/resource.ts';

const ANNOTATION = 'kyverno.io/verify-images';

type Statuses = Readonly<Record<string, string>>;

/** What earlier rules of a request wrote. The annotation's own text is never read, since anyone can write it. */
const written = new WeakMap<object, Statuses>();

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
