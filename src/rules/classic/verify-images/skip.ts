import type { ImageInfo } from '../../../kube/image-info.ts';
import { faultOf } from '../../cel/faults.ts';
import type { Context } from '../variables/context.ts';
import type { ImageRule } from './entry.ts';
import { isRefusal, Registry } from './registry.ts';
import { repositoryOf } from './verify-image.ts';

/**
 * Says whether `skipImageReferences` exempts an image. The runtime ignores the tag of `app:debug@sha256:...`, so an
 * exempt tag covers such an image only if the tag really points to that digest.
 */
export function isSkipped(entry: ImageRule, info: ImageInfo, context: Context): boolean {
  if (entry.skips(info.reference, context)) return true;
  if (!info.tag || !info.digest || !entry.skips(info.referenceWithTag, context)) return false;
  try {
    const resolved = new Registry(context.scope, entry.requirements(context).credentials).resolve(
      info.referenceWithTag,
    );
    return !isRefusal(resolved) && resolved.digest === info.digest;
  } catch (error) {
    // The image is then verified like any other, which reports the outage.
    faultOf(error);
    return false;
  }
}

/** An image that is exempt only by its tag is left unpinned, since a pinned one would lose that when the tag moves. */
export function isSkippedByTag(entry: ImageRule, info: ImageInfo, context: Context): boolean {
  const pinned = `${repositoryOf(info)}@sha256:${'0'.repeat(64)}`;
  return !info.digest && entry.skips(info.reference, context) && !entry.skips(pinned, context);
}
