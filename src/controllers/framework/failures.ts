import { ApiError, hasStatus } from '../../cluster/api-error.ts';
import { UnknownKindError } from '../../cluster/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { describeWriteError } from '../../runtime/disclosure.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import { messageOf } from '../../values/errors.ts';
import { type PolicyEvent, referenceTo } from '../events/event.ts';
import type { Host } from './host.ts';
import type { PolicyRule } from './rules.ts';

/** A rule gave an error, or asked for something that cannot be done. */
export class RuleFailure extends Error {}

/** The engine confines a namespaced policy, but cannot know the scope of a kind that discovery has only just found. */
export function refuseOutside(policy: PolicyRule['policy'], namespace: string | undefined): void {
  if (policy.namespace && namespace !== policy.namespace) {
    throw new RuleFailure(`a policy in namespace ${policy.namespace} may not write outside it`);
  }
}

/** Whether the fault lies with the request, so that waiting for the API server to recover would not help. */
export function isRefusal(error: unknown): boolean {
  if (error instanceof RuleFailure || error instanceof UnknownKindError) return true;
  return error instanceof ApiError && error.status < 500 && !hasStatus(error, 401, 409, 429);
}

export function isOutage(error: unknown): boolean {
  return !isRefusal(error);
}

/** Whether a write failed because its namespace is being deleted. */
export function isTerminating(error: unknown): boolean {
  return hasStatus(error, 403) && error.message.includes('because it is being terminated');
}

/** The same failure, with a message that does not quote the Secret data in an outcome's resource. */
export function writeFailure(error: unknown, outcome: Pick<Outcome, 'sensitive'>): unknown {
  return error instanceof ApiError
    ? new ApiError(error.status, describeWriteError(error, outcome), error.reason)
    : error;
}

export function emitFailure(
  host: Host,
  source: PolicyEvent['source'],
  { policy, rule }: PolicyRule,
  error: unknown,
  related?: Resource,
): void {
  host.emit({
    source,
    reason: 'PolicyError',
    action: 'None',
    regarding: referenceTo(policy.document.value),
    related: related && referenceTo(related),
    message: `policy ${policy.name}${rule.name && `/${rule.name}`} error: ${messageOf(error)}`,
  });
}
