// A regular expression cannot be interrupted while it compiles, and a short one can take seconds. So its cost is
// estimated from its text. The weights were measured on re2js, in the units of `meter.ts`.
const PER_CHARACTER = 50;
const PER_INSTRUCTION = 40;
/** `\pL` stands for hundreds of ranges. */
const PER_UNICODE_CLASS = 1500;
/** Where case is ignored, a range such as `B-\x{1E942}` is folded one character at a time. */
const PER_FOLDED_RANGE = 60_000;
/** The parser refuses a larger count, and nested counts whose product is larger. */
const MAX_REPEATS = 1000;

const TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{\w*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]?|\{(\d+)(?:,(\d*))?\}|./gs;

export function estimateRegex(pattern: string): { instructions: number; units: number } {
  const outer: number[] = [];
  let [instructions, last] = [0, 0];
  for (const [token, least, most] of pattern.matchAll(TOKEN)) {
    if (token === '(') {
      outer.push(instructions);
    } else if (token === ')') {
      last = instructions - (outer.pop() ?? 0);
    } else if (least) {
      const count = Number(most || least);
      const added = count > 1 && count <= MAX_REPEATS ? last * (count - 1) : 0;
      instructions += added;
      last += added;
    } else {
      instructions += last = token.startsWith('\\Q') ? token.length : 1;
    }
  }
  const count = (part: RegExp): number => pattern.match(part)?.length ?? 0;
  const foldedRanges = /\(\?[msU]*i/.test(pattern) ? count(/-(?:\\x\{|[^\0-\u07ff])/g) : 0;
  const units =
    pattern.length * PER_CHARACTER +
    instructions * PER_INSTRUCTION +
    count(/\\p/gi) * PER_UNICODE_CLASS +
    foldedRanges * PER_FOLDED_RANGE;
  return { instructions, units };
}
