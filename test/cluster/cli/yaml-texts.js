import fc from 'fast-check';

const SCALARS = [
  ...'y N yes Off oN ~ Null nULL = _1 1_ 0644 089 0o17 0x1F 0x_1F -0b11 1_000 +5 -0 1e3 .5 ._5 .5_5 +.5 1. 1.e2 1.0 1.2.3'.split(
    ' ',
  ),
  ...'2024-01-02 12:30:45 100m 9007199254740991 1e400 a a#b a:b a?b ?x :x -x <<'.split(' '),
  'a b',
  'a #c',
  'a\tb',
  '"a b"',
  "'it''s'",
  '"a\\tb\\u00e9\\e"',
  '"\\/"',
  '"\\\\/"',
  "'\\/'",
  '"?"',
  '"\u007F"',
  '"a\u2028 b"',
  '"a\u0085b"',
  '!!str 1',
  '!!int "3"',
  '!!float 1',
  '!!binary aGk=',
  '!!binary a',
  '!x a',
  '&n 1',
  '&a.b 1',
  '*one',
  '*two',
  '{}',
  '[]',
];
const BLOCKS = ['|', '|-', '|+', '>', '>-', '|#c', '| #c'];
const KEYS = ['p', 'q', 'r', '"p"', "'q'", 'on', '010', '1.5', '"<<"'];
const MERGES = ['*one', '*two', '[*one, *two]', '[*two, *one]', '{p: 5}', '[{q: 6}, *one]'];
const FILLERS = ['', '# c', '\t', '\t# c', '# c\u0085z: 1'];

const pick = (items) => fc.constantFrom(...items);
const few = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
const indent = (lines, lead) =>
  lines.map((line, at) => (line.startsWith('\t') ? line : (at === 0 ? lead : '  ') + line));

const { map } = fc.letrec((tie) => ({
  flow: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: pick(SCALARS.filter((text) => !/#c|^[?:]/.test(text))), weight: 4 },
    few(tie('flow')).map((items) => `[${items.join(', ')}]`),
    few(fc.oneof(fc.tuple(pick(KEYS), tie('flow')), fc.tuple(pick(['<<']), pick(MERGES)))).map(
      (pairs) => `{${pairs.map((pair) => pair.join(': ')).join(', ')}}`,
    ),
  ),
  // Each of these gives lines. The first line of a value follows its key.
  value: fc.oneof(
    { maxDepth: 3 },
    pick(SCALARS).map((text) => [text]),
    tie('flow').map((text) => [text]),
    pick(BLOCKS).map((header) => [header, '  a', '  b: <<']),
    tie('map').map((lines) => ['', ...indent(lines, '  ')]),
    few(tie('map')).map((maps) => ['', ...maps.flatMap((lines) => indent(lines, '- '))]),
  ),
  map: few(
    fc.oneof(
      {
        arbitrary: fc.tuple(pick(KEYS), tie('value')).map(([key, [first, ...rest]]) => [`${key}: ${first}`, ...rest]),
        weight: 3,
      },
      pick(MERGES).map((merged) => [`<<: ${merged}`]),
    ),
  ).map((entries) => entries.flat()),
}));

const HEAD = ['one: &one {p: 1, q: 1}', 'two: &two {p: 2, r: 2, <<: *one}'];

/** Bodies of manifests: each scalar by itself, and then maps that are made at random from the seed. */
export function yamlTexts(seed, count) {
  const random = fc.sample(fc.tuple(map, pick(FILLERS), fc.nat(9), pick(['\n', '\n', '\r\n'])), {
    seed,
    numRuns: count,
  });
  return [
    ...SCALARS.map((text) => [...HEAD, `v: ${text}`, ''].join('\n')),
    ...random.map(([lines, filler, odds, end]) => [...HEAD, ...(odds < 2 ? [filler] : []), ...lines, ''].join(end)),
  ];
}
