import type { ApiClient } from '../../cluster/api-client.ts';
import { hasStatus } from '../../cluster/api-error.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import type { GenerateWork } from '../../runtime/work.ts';
import { isObject, type Json, own } from '../../values/json.ts';
import { digestLarge } from '../framework/digest.ts';
import { OWN_WRITE } from '../framework/own-writes.ts';
import type { TargetAddress } from './origin.ts';

export interface WriteResult {
  readonly stored: Resource;
  readonly isNew: boolean;
}

/**
 * Creates a resource that is missing and, for a synchronized rule, corrects one that differs. `settled` is the
 * `fingerprint` that this leader's last write left, which includes the API server's defaults.
 */
export async function writeDownstream(
  api: ApiClient,
  { synchronize, serverSideApply, reapplies }: GenerateWork,
  target: TargetAddress,
  desired: Resource,
  live: Resource | undefined,
  settled: string | undefined,
): Promise<WriteResult> {
  if (!live) {
    const creating = serverSideApply
      ? api.patch(target, 'apply', desired)
      : api.create({ ...target, name: undefined }, desired, OWN_WRITE);
    return { stored: await creating, isNew: true };
  }
  const untouched = { stored: live, isNew: false };
  const policyOf = ({ metadata }: Resource): unknown => metadata?.labels?.[GenerateLabel.policyName];
  const isReapplied = reapplies && policyOf(live) === policyOf(desired);
  if (!(synchronize || isReapplied) || live.metadata?.deletionTimestamp) return untouched;
  // The annotations hold a digest of what the rule gave, so they differ when that does.
  const isSameRule = contains(live.metadata?.annotations, desired.metadata?.annotations);
  const found = isSameRule && (await fingerprint(live));
  if (found && (found === settled || found === (await fingerprint(desired)))) return untouched;
  const { finalizers, ownerReferences, resourceVersion = '' } = live.metadata ?? {};
  const metadata = {
    ...(finalizers && { finalizers }),
    ...(ownerReferences && { ownerReferences }),
    ...desired.metadata,
    resourceVersion,
  };
  const updating = serverSideApply
    ? api.patch(target, 'apply', desired)
    : api.replace(target, { ...desired, metadata }, { query: OWN_WRITE });
  try {
    return { stored: await updating, isNew: false };
  } catch (error) {
    // What the cluster filled in for good, such as a claim's volume, cannot be taken out again.
    if (hasStatus(error, 422) && isSameRule && contains(live, desired)) return untouched;
    throw error;
  }
}

/** Hashes the fields that synchronization keeps equal to the source. Other controllers may add annotations, finalizers and a status. */
export function fingerprint({ metadata, ...content }: Resource): Promise<string> {
  return digestLarge([{ ...content, status: null }, metadata?.labels]);
}

function contains(whole: Json | undefined, part: Json | undefined): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && whole.length === part.length && part.every((item, at) => contains(whole[at], item));
  }
  if (!isObject(part)) return part === undefined || whole === part;
  return isObject(whole) && Object.entries(part).every(([key, value]) => contains(own(whole, key), value));
}
