import { bytesToHex } from '@noble/hashes/utils.js';
import { chargeText } from '../../cost.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import { entriesOf, isMap } from '../../values/maps.ts';
import { formatDouble, isDouble, numberIn } from '../../values/numbers.ts';
import { Duration, Timestamp } from '../../values/time.ts';
import { isList, typeNameOf, TypeValue, type Value } from '../../values/value.ts';
import { parseDouble } from '../standard/conversions.ts';
import { quote } from './strings.ts';
import { meter } from '../../../values/meter.ts';
import { meterSort } from '../../../values/text/go-format.ts';

/** The most digits that JavaScript prints. */
const MAX_PRECISION = 100;

function fixedPoint(value: number, digits: number, useGrouping: boolean): string {
  // toFixed rounds a tie up where Go rounds it to even. A tie is exact, and so has few digits.
  const long = Math.abs(value) < 1e21 ? Math.abs(value).toFixed(MAX_PRECISION) : `${BigInt(Math.abs(value))}.`;
  const [whole = '', fraction = ''] = long.split('.');
  const kept = BigInt(whole + fraction.slice(0, digits).padEnd(digits, '0'));
  const dropped = fraction.slice(digits).replace(/0+$/, '');
  const rounded = String(dropped > '5' || (dropped === '5' && kept % 2n === 1n) ? kept + 1n : kept).padStart(
    digits + 1,
    '0',
  );
  const point = rounded.length - digits;
  const integer = useGrouping ? rounded.slice(0, point).replace(/\B(?=(?:\d{3})+$)/g, ',') : rounded.slice(0, point);
  return `${value < 0 ? '-' : ''}${integer}${digits > 0 ? '.' : ''}${rounded.slice(point)}`;
}

function notFinite(value: number): string {
  return String(value).replace('Infinity', '∞');
}

/** Within a list or a map, a value prints as a CEL literal. `text` is how it prints alone. */
function literal(value: Value, text: string): string {
  if (typeof value === 'string') return quote(text);
  if (value instanceof Bytes) return `b${quote(text)}`;
  if (value instanceof Timestamp) return `timestamp("${text}")`;
  if (value instanceof Duration) return `duration("${text}")`;
  if (!isDouble(value)) return text;
  const number = Number(numberIn(value));
  return Number.isFinite(number) ? fixedPoint(number, 6, false) : `"${text}"`;
}

function scientific(value: number, width: number): string {
  if (!Number.isFinite(value)) return notFinite(value).padStart(width);
  const [mantissa, exponent = ''] = value.toExponential(6).split('e');
  const raised = Array.from(exponent.slice(1).padStart(2, '0'), (digit) => '⁰¹²³⁴⁵⁶⁷⁸⁹'.charAt(Number(digit)));
  return `${mantissa}×10${exponent.startsWith('-') ? '⁻' : ''}${raised.join('')}`.padStart(width);
}

function refuse(rule: string, value: Value): never {
  return fail(`error during formatting: ${rule}, was given ${typeNameOf(value)}`);
}

function show(value: Value): string {
  const item = (part: Value): string => {
    const text = literal(part, show(part));
    chargeText(text.length);
    return text;
  };
  if (isList(value)) return `[${value.map(item).join(', ')}]`;
  if (isMap(value)) {
    const entries = entriesOf(value).map(([key, part]) => [item(key), item(part)] as const);
    meterSort(entries.length);
    entries.sort(([left], [right]) => (left < right ? -1 : 1));
    return `{${entries.map((entry) => entry.join(':')).join(', ')}}`;
  }
  if (isDouble(value)) return formatDouble(Number(numberIn(value)));
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Bytes) return value.text();
  if (value instanceof TypeValue) return value.name;
  if (value instanceof Timestamp || value instanceof Duration) return value.toPlain() as string;
  const rule =
    'string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, and timestamps';
  return String(numberIn(value) ?? refuse(rule, value));
}

function digitsOf(value: Value, radix: number, rule: string): string {
  return ((isDouble(value) ? undefined : numberIn(value)) ?? refuse(rule, value)).toString(radix);
}

function hexadecimal(value: Value): string {
  const bytes = typeof value === 'string' ? Bytes.of(value) : value;
  if (!(bytes instanceof Bytes))
    return digitsOf(value, 16, 'only integers, byte buffers, and strings can be formatted as hex');
  meter(2 * bytes.value.length);
  return bytesToHex(bytes.value);
}

function doubleFor(clause: string, value: Value): number {
  if (value === 'NaN' || value === 'Infinity' || value === '-Infinity') return parseDouble(value);
  return isDouble(value) ? Number(numberIn(value)) : refuse(`${clause} clause can only be used on doubles`, value);
}

function clause(verb: string, precision: number, value: Value): string {
  switch (verb) {
    case 's':
      return show(value);
    case 'd':
      return digitsOf(value, 10, 'decimal clause can only be used on integers');
    case 'f': {
      const number = doubleFor('fixed-point', value);
      return Number.isFinite(number) ? fixedPoint(number, precision, true) : notFinite(number);
    }
    case 'e':
      return scientific(doubleFor('scientific', value), precision);
    case 'b':
      return digitsOf(
        typeof value === 'boolean' ? Number(value) : value,
        2,
        'only integers and bools can be formatted as binary',
      );
    case 'o':
      return digitsOf(value, 8, 'octal clause can only be used on integers');
    case 'x':
      return hexadecimal(value);
    case 'X':
      return hexadecimal(value).toUpperCase();
    default:
      return fail(`could not parse formatting clause: unrecognized formatting clause "${verb}"`);
  }
}

function format(template: string, args: Value[]): string {
  meter(2 * template.length);
  let next = 0;
  return template.replace(/%(?:\.(\d+))?(.?)/gsu, (whole, digits: string | undefined, verb: string) => {
    if (whole === '%%') return '%';
    const value = args[next++];
    if (value === undefined) fail(`index ${next - 1} out of range`);
    if (verb === '') fail('unexpected end of string');
    if (Number(digits) > MAX_PRECISION) fail(`the precision is above the limit of ${MAX_PRECISION}`);
    const text = clause(verb, Number(digits ?? 6), value);
    chargeText(text.length);
    return text;
  });
}

/** Version 2 of the strings extension, which Kubernetes and Kyverno pin. It prints numbers as in American English. */
export const formatLibrary: Library = { functions: { '<string>.format(list(dyn)): string': format } };
