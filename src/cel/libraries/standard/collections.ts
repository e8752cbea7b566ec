import type { Regex } from '../../../values/text/regex.ts';
import type { Library } from '../../library.ts';
import type { Bytes } from '../../values/bytes.ts';
import { keysOf, type MapValue } from '../../values/maps.ts';
import { codePoints } from '../../values/text.ts';
import type { Value } from '../../values/value.ts';

const SIZES = {
  'list(A)': (list: Value[]) => list.length,
  string: (text: string) => codePoints(text).length,
  'map(A, B)': (map: MapValue) => keysOf(map).length,
  bytes: (bytes: Bytes) => bytes.value.length,
};

function matches(text: string, pattern: Regex): boolean {
  return pattern.test(text);
}

export const collections: Library = {
  functions: {
    ...Object.fromEntries(
      Object.entries(SIZES).flatMap(([type, size]) => [
        [`size(${type}): int`, size],
        [`<${type}>.size(): int`, size],
      ]),
    ),
    '<string>.contains(string): bool': (text: string, part: string) => text.includes(part),
    '<string>.startsWith(string): bool': (text: string, part: string) => text.startsWith(part),
    '<string>.endsWith(string): bool': (text: string, part: string) => text.endsWith(part),
    '<string>.matches(pattern): bool': matches,
    'matches(string, pattern): bool': matches,
  },
};
