import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatJson, parseJson } from '../../src/values/json-text.ts';
import { TextError } from '../../src/values/text-error.ts';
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
