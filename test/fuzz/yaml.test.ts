import fc from 'fast-check';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { formatJson, parseJson } from '../../src/values/json/text.ts';
import { TextError } from '../../src/values/text-error.ts';
import { readBlockStyle } from '../../src/values/yaml/block.ts';
import { readingSchema } from '../../src/values/yaml/scalars.ts';
import { formatYaml, parseYaml, parseYamlDocuments } from '../../src/values/yaml.ts';
import { fuzzOptions } from './options.ts';

const pieces = ['---', '...', '\n', '\r', '  ', '- ', ': ', '? ', '&a ', '*a', '<<', '!!int ', '!x ', '|', '%YAML 1.1'];
const soup = fc
  .array(fc.oneof(fc.constantFrom(...pieces, ...'[]{},"\'#\\', '0x', '1e9', '09'), fc.string({ maxLength: 3 })))
  .map((parts) => parts.join(''));

test.each([parseYamlDocuments, parseJson])('any text gives a value or a TextError (%#)', (parse) => {
  fc.assert(
    fc.property(soup, (text) => {
      try {
        expect(formatJson(parse(text))).toBeTypeOf('string');
      } catch (error) {
        expect(error).toBeInstanceOf(TextError);
      }
    }),
    fuzzOptions,
  );
});

test('what is written is read back', () => {
  fc.assert(
    fc.property(fc.jsonValue(), soup, (json, text) => {
      const value = parseJson(JSON.stringify({ json, text }));
      expect(parseYaml(formatYaml(value))).toEqual(value);
      expect(parseJson(formatJson(value))).toEqual(value);
    }),
    fuzzOptions,
  );
});

test('where the quick reader answers, the full parser agrees', () => {
  const scalars = [
    '',
    'a',
    'a b ',
    'a:b',
    'a: b',
    'a:',
    'a#b',
    'a #b',
    '#',
    '-',
    '-1',
    '- a',
    '---',
    '010',
    '1e3',
    'no',
    '~',
    '<<',
  ];
  const others = [
    '"a"',
    '"a #b"',
    "'a' #b",
    "'a''b'",
    '"a\\n"',
    '"a": b',
    '{}',
    '[]',
    '[a]',
    `[ "-c", 'a, b',010, no ]`,
    '[a,]',
    '["a] #b"]',
    `['a''b', c d]`,
    '|',
    '|-\n  a\n  #b ',
    '>\n    a\n    b',
    '>-\n      a: b\n',
    '>+\n  a',
    '&a',
    'a, [b]',
    '...',
  ];
  const line = fc
    .tuple(
      fc.constantFrom('', '', '', '  ', '  ', ' ', '    '),
      fc.constantFrom(
        'a: ',
        'b: ',
        'c.d/e:  ',
        'on: ',
        '=(a): ',
        '<(a*): ',
        '__proto__: ',
        '- ',
        '- a: ',
        '-   b: ',
        '- - ',
        '',
        'a:\n',
        'b: #c\n  ',
      ),
      fc.oneof(fc.constant(''), fc.constantFrom(...scalars), fc.constantFrom(...scalars, ...others)),
    )
    .map((parts) => parts.join(''));
  let answered = 0;
  fc.assert(
    fc.property(fc.constantFrom('', '---\n', '# a\n--- #b\n'), fc.array(line, { maxLength: 6 }), (start, lines) => {
      const text = start + lines.join('\n');
      const quick = readBlockStyle(text);
      if (quick === undefined) return;
      answered++;
      expect(quick).toStrictEqual(load(text, { schema: readingSchema(), json: true }));
    }),
    { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 10 },
  );
  expect(answered).toBeGreaterThan(fuzzOptions.numRuns / 2);
});

test('the quick reader folds and clips a text block as the full parser does', () => {
  const line = fc.tuple(fc.nat(4), fc.constantFrom('', '', 'a', 'b ', '# c', 'd: e', '- f'));
  const header = fc.constantFrom('a: |', 'a: >', 'a: |-', 'a: >- #c', '- >', '- a: >');
  let answered = 0;
  fc.assert(
    fc.property(header, fc.array(line, { maxLength: 5 }), fc.constantFrom('', '\n'), (first, lines, last) => {
      const text = [first, ...lines.map(([spaces, words]) => ' '.repeat(spaces) + words)].join('\n') + last;
      const quick = readBlockStyle(text);
      if (quick === undefined) return;
      answered++;
      expect(quick).toStrictEqual(load(text, { schema: readingSchema() }));
    }),
    { ...fuzzOptions, numRuns: fuzzOptions.numRuns * 10 },
  );
  expect(answered).toBeGreaterThan(fuzzOptions.numRuns);
});
