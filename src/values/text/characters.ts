import { meter } from '../meter.ts';

/** Splits a text into code points. That cannot be interrupted, nor can joining them again, so both are metered first. */
export function charactersOf(text: string): string[] {
  meter(3 * text.length);
  return Array.from(text);
}
