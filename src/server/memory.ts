import { setFlagsFromString } from 'node:v8';

export function keepMemoryLow(): void {
  // The API client's HTTP parser is WebAssembly, and optimizing it leaves several MiB with the allocator for good.
  setFlagsFromString('--liftoff-only');
  // Left alone, V8 lets the heap grow to four times what is live, which with many policies is hundreds of MiB.
  setFlagsFromString('--heap-growing-percent=20');
}
