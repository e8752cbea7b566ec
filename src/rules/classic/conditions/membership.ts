import { formatGoValue, formatGoValues } from '../../../values/text/go-format.ts';
import type { Json } from '../../../values/json.ts';
import { compileWildcard, hasWildcard, matchWildcard } from '../../../values/text/wildcard.ts';
import { compileScalar, isRange } from '../pattern/scalar.ts';
import { meter } from '../../../values/meter.ts';

/** Takes a condition's value, which is usually known when the policy loads, and gives a test of its key. */
export type Operator = (value: Json) => (key: Json) => boolean;

/** This is undefined where the operands' types cannot be compared, and no operator then holds. */
type Contains = ((item: string) => boolean) | undefined;

// A list from a variable is often read just once, and a short one is scanned sooner than a Set is built.
const MAX_SCANNED = 16;

/** Makes AnyIn, AllIn, AnyNotIn or AllNotIn. A key that is not a list counts as a list of one. */
export function membership(quantifier: 'some' | 'every', wanted: boolean): Operator {
  return (value) => {
    const asSet = setOf(value, quantifier);
    const forOne = typeof value === 'string' ? oneInText(value) : Array.isArray(value) ? asSet : undefined;
    return (key) => {
      if (!Array.isArray(key)) return typeof key !== 'object' && forOne?.(formatGoValue(key)) === wanted;
      if (key.length === 1 && typeof value === 'string' && formatGoValue(key[0] ?? null) === value) return wanted;
      meter(3 * key.length);
      return asSet !== undefined && key[quantifier]((item) => asSet(formatGoValue(item)) === wanted);
    };
  };
}

/** Makes In or NotIn, which compare lists without wildcards. */
export function oldMembership(wanted: boolean): Operator {
  return (value) => {
    const items = typeof value === 'string' ? listIn(value) : value;
    const contains = Array.isArray(value) ? wildcardSet(formatGoValues(value)) : undefined;
    return (key) => {
      if (Array.isArray(key)) {
        if (key.length === 1 && key[0] === value) return wanted;
        meter(3 * (key.length + (Array.isArray(items) ? items.length : 0)));
        const members = Array.isArray(items) && new Set(items);
        return members && key.every((item) => members.has(item)) === wanted;
      }
      if (typeof key === 'object') return false;
      const text = formatGoValue(key);
      if (typeof value === 'string' && matchWildcard(value, text)) return wanted;
      return Array.isArray(items) && (contains?.(text) ?? items.includes(text)) === wanted;
    };
  };
}

function setOf(value: Json, quantifier: 'some' | 'every'): Contains {
  if (Array.isArray(value)) return wildcardSet(formatGoValues(value));
  if (typeof value === 'string') return isRange(value) ? compileScalar(value) : wildcardSet(listIn(value) ?? [value]);
  return typeof value !== 'object' && quantifier === 'some' ? wildcardSet([formatGoValue(value)]) : undefined;
}

function oneInText(value: string): Contains {
  if (isRange(value)) return compileScalar(value);
  const matches = compileWildcard(value);
  const items = new Set(listIn(value));
  return (item) => matches(item) || items.has(item);
}

/** A wildcard on either side matches. */
function wildcardSet(members: readonly string[]): (item: string) => boolean {
  const patterns = members.filter(hasWildcard).map(compileWildcard);
  const literals = members.length > MAX_SCANNED ? new Set(members) : undefined;
  meter(members.length);
  return (item) => {
    if (literals ? literals.has(item) : members.includes(item)) return true;
    meter(hasWildcard(item) ? members.length : patterns.length);
    return patterns.some((matches) => matches(item)) || (hasWildcard(item) && members.some(compileWildcard(item)));
  };
}

/** A list kept as JSON text, as in a ConfigMap. */
export function listIn(text: string): string[] | undefined {
  if (!text.trimStart().startsWith('[')) return undefined;
  meter(text.length);
  try {
    return formatGoValues(JSON.parse(text) as Json[]);
  } catch (error) {
    // A RangeError is from a list that is nested too deeply to be written out.
    if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
    return undefined;
  }
}
