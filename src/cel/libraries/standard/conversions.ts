import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import { formatDouble, int, MAX_INT, MAX_UINT, MIN_INT, narrow, Uint, uint } from '../../values/numbers.ts';
import { type Int, typeNameOf, TypeValue, type Value } from '../../values/value.ts';

const TYPE_NAMES = 'bool bytes double int list map null_type optional_type string type uint'.split(' ');
const TRUE = new Set(['1', 't', 'T', 'true', 'TRUE', 'True']);
const FALSE = new Set(['0', 'f', 'F', 'false', 'FALSE', 'False']);

export function conversionError(from: string, to: string): never {
  return fail(`type conversion error from '${from}' to '${to}'`);
}

function parseInteger(text: string, type: string, least: bigint, most: bigint): bigint {
  const [, sign = '', digits] = /^([+-]?)0*(\d{1,20})$/.exec(text) ?? [];
  const value = digits === undefined || (sign && least === 0n) ? undefined : BigInt(sign + digits);
  return value === undefined || value < least || value > most ? conversionError('string', type) : value;
}

export function parseDouble(text: string): number {
  if (/^nan$/i.test(text)) return Number.NaN;
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  const value = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : conversionError('string', 'double');
}

function same(value: Value): Value {
  return value;
}

export const conversions: Library = {
  constants: Object.fromEntries(TYPE_NAMES.map((name) => [name, new TypeValue(name)])),
  functions: {
    'dyn(A): dyn': same,
    'type(A): type(A)': (value: Value) => new TypeValue(typeNameOf(value)),
    'bool(bool): bool': same,
    'bool(string): bool': (text: string) =>
      TRUE.has(text) || (FALSE.has(text) ? false : conversionError('string', 'bool')),
    'bytes(bytes): bytes': same,
    'bytes(string): bytes': Bytes.of,
    'double(double): double': same,
    'double(int): double': Number,
    'double(uint): double': ({ value }: Uint) => Number(value),
    'double(string): double': parseDouble,
    'int(int): int': same,
    'int(uint): int': ({ value }: Uint) => int(value),
    'int(double): int': (value: number) =>
      Math.abs(value) < 2 ** 63 ? narrow(BigInt(Math.trunc(value))) : fail('integer overflow'),
    'int(string): int': (text: string) => narrow(parseInteger(text, 'int', MIN_INT, MAX_INT)),
    'uint(uint): uint': same,
    'uint(int): uint': (value: Int) => uint(BigInt(value)),
    'uint(double): uint': (value: number) => uint(value >= 0 && value < 2 ** 64 ? BigInt(Math.trunc(value)) : -1n),
    'uint(string): uint': (text: string) => new Uint(parseInteger(text, 'uint', 0n, MAX_UINT)),
    'string(string): string': same,
    'string(bool): string': String,
    'string(int): string': String,
    'string(uint): string': ({ value }: Uint) => String(value),
    'string(double): string': formatDouble,
    'string(bytes): string': (bytes: Bytes) => bytes.text(),
  },
};
