// Pending work is what a generate or mutate-existing rule has to do about an admitted request. It takes three steps:
//
// 1. Record. Before it admits the request, any replica stores an UpdateRequest (recorder.ts).
// 2. Confirm. The leader waits until the cluster shows that this very request was stored (confirm.ts).
// 3. Carry out. The leader hands each rule's task to its controller, and then removes the record (processor.ts).
import type { Session } from '../../../cluster/session.ts';
import type { Host } from '../host.ts';
import { sessionOf } from '../queues.ts';
import { changedRules, policyKeyOf } from '../rules.ts';
import { Processor } from './processor.ts';
import type { TriggeredType } from './record.ts';
import { startRecorder } from './recorder.ts';
import type { Perform } from './task.ts';

/** `lead` is called each time that this replica becomes the leader. */
export async function startPending<Type extends TriggeredType>(
  host: Host,
  type: Type,
  lead: (session: Session) => Perform<Type>,
): Promise<void> {
  await startRecorder(host, type);
  let processor: Processor<Type> | undefined;
  host.whileLeader((signal) => {
    const session = sessionOf(host, signal);
    processor = new Processor(host, session, type, lead(session));
  });
  host.onPolicies((set, previous) => {
    const policies = new Set(changedRules(set, previous, type).map(policyKeyOf));
    if (policies.size > 0) processor?.retry((key) => policies.has(key));
  });
}
