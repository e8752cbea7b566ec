import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import { meter } from '../../../values/meter.ts';
import type { Context } from '../variables/context.ts';
import { isSkipped, isSkippedByTag } from './skip.ts';
import type { MatchedImage } from './verify-and-pin.ts';
import { verifyImage } from './verify-image.ts';

const VERIFIED: Outcome = { status: 'pass', message: 'image verified' };

/**
 * Runs the validating half of a rule. Another webhook may have changed the images since they were pinned, so each is
 * verified again, which the cache makes cheap.
 */
export function requireVerified(matches: readonly MatchedImage[], context: Context): Outcome {
  const outcomes = mapConcurrently(matches, (match) => judge(match, matches, context));
  const having = (wanted: Outcome['status']): Outcome[] => outcomes.filter(({ status }) => status === wanted);
  const [objection] = [...having('fail'), ...having('error')];
  if (objection) return objection;
  const skipped = having('skip').map(({ message }) => message);
  if (skipped.length === 0) return VERIFIED;
  return having('pass').length > 0
    ? { status: 'pass', message: `image verified, skipped images: ${skipped.join(' ')}` }
    : { status: 'skip', message: `image skipped, skipped images: ${skipped.join(' ')}` };
}

function judge(match: MatchedImage, matches: readonly MatchedImage[], context: Context): Outcome {
  const { entry, image } = match;
  const isLeftUnpinned = entry.mutateDigest && isSkippedByTag(entry, image.info, context);
  const lacksDigest = entry.verifyDigest && !image.info.digest && !isLeftUnpinned;
  const missing: Outcome = { status: 'fail', message: `missing digest for ${image.info.reference}` };
  // An image that failed was not pinned, and then the failure is the cause to report.
  if (lacksDigest && !entry.mutateDigest) return missing;
  const outcome = entry.required ? signedOutcome(match, matches, context) : VERIFIED;
  return lacksDigest && outcome.status !== 'fail' && outcome.status !== 'error' ? missing : outcome;
}

/** An entry that names no signer asks that another entry of its rule has verified the image. */
function signedOutcome({ entry, image }: MatchedImage, matches: readonly MatchedImage[], context: Context): Outcome {
  const { reference } = image.info;
  const judges = entry.verifies ? [entry] : entriesThatVerify(image, matches);
  const unskipped = judges.filter((one) => !isSkipped(one, image.info, context));
  if (isSkipped(entry, image.info, context) || (judges.length > 0 && unskipped.length === 0))
    return { status: 'skip', message: reference };
  const verdicts = unskipped.map((one) => verifyImage(one, image.info, context));
  if (verdicts.length === 0 || verdicts.some(({ status }) => status === 'fail')) {
    return { status: 'fail', message: `unverified image ${reference}` };
  }
  return verdicts.find(({ status }) => status === 'error') ?? VERIFIED;
}

function entriesThatVerify(image: MatchedImage['image'], matches: readonly MatchedImage[]): MatchedImage['entry'][] {
  meter(matches.length);
  return matches.filter((match) => match.image === image && match.entry.verifies).map(({ entry }) => entry);
}
