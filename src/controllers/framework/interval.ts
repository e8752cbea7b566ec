import { parseDuration } from '../../values/time/duration.ts';
import type { Host } from './host.ts';

const MIN_INTERVAL_MS = 1000;
const MAX_INTERVAL_MS = 7 * 24 * 3_600_000;

export function backgroundIntervalMs({ flags }: Host): number {
  const text = String(flags.backgroundInterval);
  const milliseconds = Number(parseDuration(text) ?? 0) / 1e6;
  if (milliseconds < MIN_INTERVAL_MS || milliseconds > MAX_INTERVAL_MS) {
    throw new Error(`--background-interval must be a duration from 1s to 168h, and "${text}" is not`);
  }
  return milliseconds;
}
