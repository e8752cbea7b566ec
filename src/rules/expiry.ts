import { SourceLocation } from '../runtime/source-location.ts';
import { parseDuration } from '../values/time/duration.ts';

export const TTL_LABEL = 'cleanup.kyverno.io/ttl';

const DAY_MS = 86_400_000;
const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };
const UNIT_WORDS = /^(\d+)(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?)$/;
// A label cannot hold a colon.
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:T(\d\d)(\d\d)(\d\d)Z)?$/;

/** When a resource is to go, by the value of its ttl label: `30m`, `1d12h`, `2027-01-31` or `2027-01-31T090000Z`. */
export function expiryOf(ttl: string, createdAt: number): number | undefined {
  const moment = MOMENT.exec(ttl);
  if (moment) {
    const [, date, hours = '00', minutes = '00', seconds = '00'] = moment;
    const text = `${date}T${hours}:${minutes}:${seconds}.000Z`;
    // Date.parse takes the 30th of February for a day in March.
    return new Date(text).toJSON() === text ? Date.parse(text) : undefined;
  }
  const nanoseconds = parseDuration(ttl);
  const lifeMs = nanoseconds === undefined ? inWords(ttl) : Number(nanoseconds) / 1e6;
  return lifeMs === undefined ? undefined : createdAt + lifeMs;
}

/** Gives the time at which the ttl label expires. A duration does not start until the document is stored. */
export function expiryByLabel({ compilation }: SourceLocation): number | undefined {
  const { labels, creationTimestamp } = compilation.document.value.metadata ?? {};
  const ttl = labels?.[TTL_LABEL];
  if (ttl === undefined) return undefined;
  const expiry = expiryOf(String(ttl), Date.parse(creationTimestamp ?? '') || Infinity);
  if (expiry === undefined) {
    new SourceLocation(compilation, ['metadata', 'labels', TTL_LABEL]).error(
      `"${ttl}" is not a ttl, such as 12h or 2027-01-31`,
    );
  }
  return expiry === Infinity ? undefined : expiry;
}

function inWords(ttl: string): number | undefined {
  const parts = ttl
    .toLowerCase()
    .split(/(?<=[a-z])(?=\d)/)
    .map((part) => UNIT_WORDS.exec(part));
  if (parts.includes(null)) return undefined;
  return parts.reduce((sum, part) => sum + Number(part![1]) * UNIT_MS[part![2]![0]!]!, 0);
}
