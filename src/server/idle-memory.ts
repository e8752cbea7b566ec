import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const CHECK_MILLISECONDS = 3000;
const IDLE_UTILIZATION = 0.05;
const SMALL_BYTES = 4 << 20;

export function keepMemoryLow(): void {
  // The API client's HTTP parser is WebAssembly, and optimizing it leaves several MiB with the allocator for good.
  setFlagsFromString('--liftoff-only');
  // Left alone, V8 lets the heap grow to four times what is live, which with many policies is hundreds of MiB.
  setFlagsFromString('--heap-growing-percent=30');
  shrinkWhenIdle();
}

/**
 * A burst of work grows V8's young generation by 30 MiB. It shrinks only in a collection that finds the process quiet,
 * and a quiet process has none for minutes. So this asks for collections, of some milliseconds each, until it has.
 */
function shrinkWhenIdle(): void {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  let last = performance.eventLoopUtilization();
  setInterval(() => {
    const { utilization } = performance.eventLoopUtilization(last);
    last = performance.eventLoopUtilization();
    const young = getHeapSpaceStatistics().find((space) => space.space_name === 'new_space');
    if (utilization < IDLE_UTILIZATION && young && young.physical_space_size > SMALL_BYTES) collect();
  }, CHECK_MILLISECONDS).unref();
}
