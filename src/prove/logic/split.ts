import { totalCall } from './calls.ts';
import { FALSE, TRUE } from './formula.ts';
import { naming } from './place.ts';
import { escapeRegex, matchesRegex } from './text.ts';
import type { Cases, Formula, Place, Shape } from './types.ts';
import { ABSENT, choose, literalOf, only } from './value.ts';

const MAX_PARTS = 32;
const TEXTS = { type: 'array', items: { type: 'string' } } as const;

/** Splits a text at a known character. How many parts there are, and what each equals, become facts about the text. */
export function split(text: Shape, separator: Shape, at: Place): Cases | undefined {
  const mark = literalOf(separator);
  if (mark === undefined || !/^[ -~]$/.test(mark)) return undefined;
  const place = naming(at, 'split()');
  const escaped = `\\x{${mark.charCodeAt(0).toString(16)}}`;
  const skipping = (count: number): string => `^(?:[^${escaped}]*${escaped}){${count}}`;
  const filler = (count: number): string => `a${mark}`.repeat(count);
  const atLeast = (count: number): Formula | undefined =>
    count < 2
      ? TRUE
      : count > MAX_PARTS
        ? undefined
        : matchesRegex(text, skipping(count - 1), [`${filler(count - 1)}a`]);
  const item = (index: number): Cases | undefined => {
    const present = atLeast(index + 1);
    const equals = (part: string): Formula =>
      part.includes(mark)
        ? FALSE
        : matchesRegex(text, `${skipping(index)}${escapeRegex(part)}(?:${escaped}|$)`, [
            filler(index) + part,
            mark.repeat(index) + part,
          ]);
    const run = (whole: string): string => whole.split(mark)[index] ?? '';
    const part = totalCall('string', { name: `part ${index} at ${mark}`, run, place, hints: { equals } }, [text]);
    return present === undefined
      ? undefined
      : choose(
          present,
          () => only(part),
          () => ABSENT,
        );
  };
  const size = totalCall(
    'integer',
    { name: `parts at ${mark}`, run: (whole: string) => whole.split(mark).length, place, hints: { atLeast } },
    [text],
  );
  return only(
    totalCall(
      'list',
      {
        name: `split at ${mark}`,
        run: (whole: string) => whole.split(mark),
        place,
        schema: TEXTS,
        hints: { item, size },
      },
      [text],
    ),
  );
}
