import { ApiError, hasStatus } from '../../cluster/api-error.ts';
import { UnknownKindError } from '../../cluster/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import { type PolicyEvent, referenceTo } from '../events/event.ts';
import type { Host } from '../host.ts';
import type { PolicyRule } from './rules.ts';

/** A rule gave an error, or asked for something that cannot be done. */
export class RuleFailure extends Error {}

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
