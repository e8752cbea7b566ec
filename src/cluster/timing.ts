import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** Waits, but no longer than until the signal aborts. Never rejects. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return sleep(milliseconds, undefined, { signal }).catch(() => undefined);
}

export function every(milliseconds: number, signal: AbortSignal, tick: () => void): void {
  if (signal.aborted) return;
  const timer = setInterval(tick, milliseconds);
  signal.addEventListener('abort', () => clearInterval(timer));
}

/** Doubles with each failure, with jitter so that replicas do not retry in step. */
export function backoff(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (0.75 + Math.random() / 4);
}

/** A controller that also aborts with its parent, and that the parent forgets once it has aborted. */
export function childController(parent: AbortSignal): AbortController {
  const child = new AbortController();
  const abort = (): void => child.abort();
  setMaxListeners(0, child.signal);
  // We cannot use the listener's `signal` option, because on Node 20 it works only for a parent's latest child.
  child.signal.addEventListener('abort', () => parent.removeEventListener('abort', abort));
  if (parent.aborted) abort();
  else parent.addEventListener('abort', abort);
  return child;
}
