import type { Host } from '../host.ts';
import { sessionOf } from '../queues.ts';
import { Processor } from './processor.ts';
import { recordWork } from './recorder.ts';
import type { Triggered, Work } from './work.ts';

/** Every replica records the work that admission causes, and the leader carries it out. */
export async function startPending<Type extends Triggered>(host: Host, work: Work<Type>): Promise<void> {
  await recordWork(host, work as unknown as Work);
  host.whileLeader((signal) => new Processor(host, sessionOf(host, signal), work as unknown as Work).start());
}
