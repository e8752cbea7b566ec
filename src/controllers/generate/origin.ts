import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Address } from '../../cluster/paths.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { UserInfo } from '../../kube/admission.ts';
import type { Metadata } from '../../kube/resource.ts';
import type { GenerateWork } from '../../runtime/work.ts';
import type { ObjectReference } from '../events/event.ts';
import { digest } from '../framework/digest.ts';

export const ORIGIN_ANNOTATION = 'thyra/origin';

/** One rule's reason to want a resource. It is all that is needed to run the rule again. */
export interface Claim {
  /** A `ruleKey`. */
  readonly rule: string;
  readonly trigger: ObjectReference;
  /** This is absent where the request cannot be repeated: a deletion, or a call to a subresource. */
  readonly operation?: 'CREATE' | 'UPDATE' | undefined;
  /** This is kept only for a rule that depends on it. */
  readonly user?: UserInfo | undefined;
}

/** Why a synchronized resource exists. The origin is itself the claim of the job that owns the resource. */
export interface Origin extends Claim {
  /** `namespace/name` of what it is a clone of. */
  readonly source?: string | undefined;
  readonly targetHash: string;
  /** A keyed digest of what the rule gave. */
  readonly content: string;
  /** The other jobs that have wanted the resource. One of them takes it over when the owner no longer wants it. */
  readonly others?: readonly Claim[] | undefined;
  /** Whether more jobs have wanted it than `others` has room for. */
  readonly hasMore?: boolean | undefined;
}

const MAX_OTHER_CLAIMS = 32;
// A resource's annotations hold 256 KiB together, and a claim may list hundreds of its requester's groups.
const MAX_OTHERS_BYTES = 64 * 1024;

/** An origin with these claims as its others. The latest are kept. */
export function withOthers(origin: Origin, claims: readonly Claim[], hadMore = false): Origin {
  const distinct = new Map(
    claims.map(({ rule, trigger, operation, user }) => [
      jobKeyOf({ rule, trigger }),
      { rule, trigger, operation, user },
    ]),
  );
  distinct.delete(jobKeyOf(origin));
  const others = [...distinct.values()].slice(-MAX_OTHER_CLAIMS);
  while (Buffer.byteLength(JSON.stringify(others)) > MAX_OTHERS_BYTES) others.shift();
  const hasMore = hadMore || distinct.size > others.length;
  return { ...origin, others: others.length > 0 ? others : undefined, hasMore: hasMore || undefined };
}

/** Changes when a rule is pointed at other targets or sources. */
export function targetHashOf({ destination }: GenerateWork): string {
  return destination ? digest(destination).slice(0, 8) : '';
}

export type TargetAddress = Address & { readonly name: string };

export function targetKey(target: TargetAddress): string {
  return `${typeKey(target)} ${target.namespace ?? ''}/${target.name}`;
}

/** A job is one rule applied to one trigger. */
export function jobKey(rule: string, triggerUid: string | undefined): string {
  return `${triggerUid ?? ''} ${rule}`;
}

export function jobKeyOf({ rule, trigger }: Claim): string {
  return jobKey(rule, trigger.uid);
}

/**
 * Anyone who can edit a resource can write labels and annotations. So an origin is signed, together with the name
 * of the resource that it is on, and nothing is deleted or rewritten on the word of one that does not verify.
 */
export function signOrigin(key: Buffer, target: TargetAddress, origin: Origin): string {
  const text = JSON.stringify(origin);
  return `${signature(key, target, text)} ${text}`;
}

export function verifyOrigin(key: Buffer, target: TargetAddress, { annotations }: Metadata): Origin | undefined {
  const [given = '', text = ''] = (annotations?.[ORIGIN_ANNOTATION] ?? '').split(/ (.*)/s);
  const [found, wanted] = [Buffer.from(given), Buffer.from(signature(key, target, text))];
  return found.length === wanted.length && timingSafeEqual(found, wanted) ? (JSON.parse(text) as Origin) : undefined;
}

function signature(key: Buffer, target: TargetAddress, text: string): string {
  return createHmac('sha256', key)
    .update(`${targetKey(target)}\n${text}`)
    .digest('base64url');
}
