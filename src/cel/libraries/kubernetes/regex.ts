import type { Regex } from '../../../values/text/regex.ts';
import type { Library } from '../../library.ts';
import type { Int } from '../../values/value.ts';

function findAll(text: string, pattern: Regex, limit: Int = -1): string[] {
  return pattern.findAll(text, Number(limit));
}

export const regex: Library = {
  functions: {
    '<string>.find(pattern): string': (text: string, pattern: Regex) => pattern.find(text) ?? '',
    '<string>.findAll(pattern): list(string)': findAll,
    '<string>.findAll(pattern, int): list(string)': findAll,
  },
};
