import type { Resource } from '../kube/resource.ts';
import { valueAt } from '../values/json.ts';

/** Work that has waited this long with no word of why is stuck too: nothing is carrying it out. */
const MAX_QUIET_MILLISECONDS = 5 * 60_000;

export interface StuckWork {
  /** This is `generate` or `mutate`. */
  readonly type: string;
  readonly policy: string;
  /** This is `namespace/Kind/name`. */
  readonly trigger: string;
  readonly since: string;
  readonly attempts: number;
  readonly reason: string;
}

/** Takes an UpdateRequest, in which Thyra and Kyverno both record background work. */
export function stuckWork(record: Resource, now: number): StuckWork | undefined {
  const text = (...path: (string | number)[]): string => String(valueAt(record, path) ?? '');
  // Report rows that wait are kept in UpdateRequests too, and have no policy or trigger.
  if (text('spec', 'requestType') === 'report') return undefined;
  const since = text('metadata', 'creationTimestamp');
  const state = text('status', 'state');
  const isOverdue = ['', 'Pending'].includes(state) && now - Date.parse(since) > MAX_QUIET_MILLISECONDS;
  if (state !== 'Failed' && !isOverdue) return undefined;
  // Kyverno names the trigger of generate work in the rule's context.
  const at = text('spec', 'resource', 'kind') ? ['spec', 'resource'] : ['spec', 'ruleContext', 0, 'trigger'];
  return {
    type: text('spec', 'requestType').replace(/^cel-/, ''),
    policy: text('spec', 'policy'),
    trigger: ['namespace', 'kind', 'name'].flatMap((field) => text(...at, field) || []).join('/'),
    since,
    attempts: Number(text('status', 'retryCount')),
    reason: text('status', 'message') || 'it is still pending; check that the server is running and has a leader',
  };
}
