import { createHash } from 'node:crypto';
import { isObject } from '../../values/json.ts';

/** Hashes a JSON value. Equal values give the same digest, whatever the order of their keys. */
export function digest(value: unknown): string {
  const text = JSON.stringify(value ?? null, (_, part: unknown) => {
    if (typeof part === 'bigint') return String(part);
    return isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  });
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}
