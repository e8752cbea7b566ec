import type { Host } from '../host.ts';
import { sessionOf } from '../queues.ts';
import { Processor } from './processor.ts';
import { recordWork } from './recorder.ts';
import type { Work } from './work.ts';

/** Every replica records the work that admission causes, and the leader carries it out. */
export async function startPending(host: Host, work: Work): Promise<void> {
  await recordWork(host, work);
  host.whileLeader((signal) => new Processor(host, sessionOf(host, signal), work).start());
}
