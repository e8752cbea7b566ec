export const SECOND = 1_000_000_000n;
const MINUTE = 60n * SECOND;
const HOUR = 60n * MINUTE;

const UNITS = new Map([
  ['ns', 1n],
  ['us', 1000n],
  ['\u00b5s', 1000n],
  ['\u03bcs', 1000n],
  ['ms', 1_000_000n],
  ['s', SECOND],
  ['m', MINUTE],
  ['h', HOUR],
]);

const MAX_DURATION_LENGTH = 1000;
const TERM = /(?=\.?\d)(\d*)(?:\.(\d*))?([^\d.]+)/y;

/** Reads a Go duration, such as `1h30m` or `-1.5s`, as nanoseconds. */
export function parseDuration(text: string): bigint | undefined {
  if (text.length > MAX_DURATION_LENGTH) return undefined;
  const negative = text.startsWith('-');
  const terms = negative || text.startsWith('+') ? text.slice(1) : text;
  if (terms === '0') return 0n;
  let total = 0n;
  TERM.lastIndex = 0;
  do {
    const match = TERM.exec(terms);
    if (!match) return undefined;
    const [, whole = '', fraction = '', name = ''] = match;
    const unit = UNITS.get(name);
    if (unit === undefined) return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  } while (TERM.lastIndex < terms.length);
  const nanos = negative ? -total : total;
  return fitsDuration(nanos) ? nanos : undefined;
}

/** A Go duration is 64 bits of nanoseconds, about 292 years either way. */
export function fitsDuration(nanos: bigint): boolean {
  return BigInt.asIntN(64, nanos) === nanos;
}

/** Formats a duration as Go does: `1h0m0s`, `1.5s`, `250ms`. */
export function formatDuration(nanos: bigint): string {
  if (nanos < 0n) return `-${formatDuration(-nanos)}`;
  if (nanos === 0n) return '0s';
  if (nanos < 1000n) return `${nanos}ns`;
  if (nanos < 1_000_000n) return `${decimal(nanos, 3)}\u00b5s`;
  if (nanos < SECOND) return `${decimal(nanos, 6)}ms`;
  const hours = nanos >= HOUR ? `${nanos / HOUR}h` : '';
  const minutes = nanos >= MINUTE ? `${(nanos % HOUR) / MINUTE}m` : '';
  return `${hours}${minutes}${decimal(nanos % MINUTE, 9)}s`;
}

function decimal(value: bigint, places: number): string {
  const digits = String(value).padStart(places + 1, '0');
  const fraction = digits.slice(-places).replace(/0+$/, '');
  return digits.slice(0, -places) + (fraction && `.${fraction}`);
}
