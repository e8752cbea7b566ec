import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const CHECK_MILLISECONDS = 3000;
const IDLE_UTILIZATION = 0.05;
const SMALL_BYTES = 4 << 20;

/**
 * A burst of work grows V8's young generation by 30 MiB. It shrinks only in a collection that finds the process quiet,
 * and a quiet process has none for minutes. So this asks for young collections, of a millisecond or so, until it has.
 */
export function shrinkWhenIdle(): void {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as (options: { type: 'minor' }) => void;
  let last = performance.eventLoopUtilization();
  setInterval(() => {
    const { utilization } = performance.eventLoopUtilization(last);
    last = performance.eventLoopUtilization();
    const young = getHeapSpaceStatistics().find((space) => space.space_name === 'new_space');
    if (utilization < IDLE_UTILIZATION && young && young.physical_space_size > SMALL_BYTES) collect({ type: 'minor' });
  }, CHECK_MILLISECONDS).unref();
}
