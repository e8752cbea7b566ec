import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

/**
 * Calls `check` until it neither throws nor returns false, and gives its result. Past `timeout` (milliseconds), or
 * once `giveUp` says that waiting is pointless, it throws what the last call threw.
 */
export async function eventually(check, { timeout = 60_000, giveUp = () => false } = {}) {
  const deadline = Date.now() + timeout;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`still false after ${timeout} ms: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() >= deadline || giveUp(error)) throw error;
    }
    await sleep(pause);
  }
}
