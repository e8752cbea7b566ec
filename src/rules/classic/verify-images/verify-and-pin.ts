import type { FoundImage } from '../images.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Context } from '../variables/context.ts';
import { faultOf } from '../../cel/faults.ts';
import type { ImageRule } from './entry.ts';
import { type ImageStatus, pinImage, recordImages } from './patches.ts';
import { isRefusal, Registry } from './registry.ts';
import { isSkipped, isSkippedByTag } from './skip.ts';
import { repositoryOf, verifyImage } from './verify-image.ts';

export interface MatchedImage {
  readonly entry: ImageRule;
  readonly image: FoundImage;
}

type Verdict = Pick<Outcome, 'status' | 'message'> & { readonly digest?: string | undefined };

/** Runs the mutating half of a rule. It gives one outcome for each entry and image, with digests pinned and the annotation written. */
export function verifyAndPin(matches: readonly MatchedImage[], context: Context): Outcome[] {
  const verdicts = mapConcurrently(matches, (match) => ({ ...match, verdict: judge(match, context) }));
  let patched = context.scope.resource;
  const recorded: ImageStatus[] = [];
  const outcomes = verdicts.flatMap(({ entry, image, verdict }): Outcome | [] => {
    if (!verdict) return [];
    const { status, message, digest } = verdict;
    if (status === 'error') return { status, message };
    const pins = entry.mutateDigest && !image.info.digest && digest;
    if (pins) patched = pinImage(patched, image, pins);
    if (entry.verifies && status !== 'warn') {
      recorded.push([pins ? `${repositoryOf(image.info)}@${pins}` : image.info.reference, status]);
    }
    return { status, message };
  });
  // One outcome holds all the changes. A copy of the resource for each image would grow with the square of their number.
  const last = outcomes.findLastIndex(({ status }) => status !== 'error');
  return outcomes.map((outcome, at) =>
    at === last ? { ...outcome, patched: recordImages(patched, recorded) } : outcome,
  );
}

function judge({ entry, image: { info } }: MatchedImage, context: Context): Verdict | undefined {
  if (entry.verifies && !isSkipped(entry, info, context)) return verifyImage(entry, info, context);
  const { policy, rule } = context.scope;
  const skip: Verdict | undefined = entry.verifies
    ? {
        status: 'skip',
        message: `skipping image reference image ${info.reference}, policy ${policy.name} ruleName ${rule.name}`,
      }
    : undefined;
  if (!entry.mutateDigest || info.digest || isSkippedByTag(entry, info, context)) return skip;
  let cause: string;
  try {
    const resolved = new Registry(context.scope, entry.requirements(context).credentials).resolve(info.reference);
    if (!isRefusal(resolved)) return { status: 'pass', message: 'mutated image digest', ...skip, ...resolved };
    cause = resolved.refused;
  } catch (error) {
    cause = faultOf(error);
  }
  return { status: 'error', message: `failed to update digest: ${cause}` };
}
