import type { Regex } from '../../../values/text/regex.ts';
import { chargeText } from '../../cost.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Optional } from '../../values/optional.ts';
import type { Int } from '../../values/value.ts';

/** In the template, `\0` to `\9` are groups and `\\` is a backslash. */
function replace(text: string, pattern: Regex, template: string, limit: Int = -1): string {
  const expand = (group: (index: number) => string): string =>
    template.replace(/\\(.?)/gs, (_, next: string) => {
      if (next === '\\') return next;
      if (!/\d/.test(next)) fail(`invalid replacement string: '${template}' \\ must be followed by a digit or \\`);
      if (Number(next) > pattern.groupCount) {
        fail(`replacement string references group ${next} but regex has only ${pattern.groupCount} group(s)`);
      }
      const value = group(Number(next));
      chargeText(value.length + 1);
      return value;
    });
  return pattern.replaceEach(text, expand, Number(limit));
}

/** The group of each match, or the whole match if the pattern has none. An empty group does not count. */
function extract(text: string, pattern: Regex, limit: number): string[] {
  if (pattern.groupCount > 1) fail('regular expression has more than one capturing group');
  if (pattern.groupCount === 0) return pattern.findAll(text, limit);
  return pattern.findAllGroups(text, limit).flatMap(([, group]) => group || []);
}

export const regex: Library = {
  functions: {
    'regex.replace(string, pattern, string): string': replace,
    'regex.replace(string, pattern, string, int): string': replace,
    'regex.extract(string, pattern): optional(string)': (text: string, pattern: Regex) =>
      Optional.of(extract(text, pattern, 1)[0]),
    'regex.extractAll(string, pattern): list(string)': (text: string, pattern: Regex) => extract(text, pattern, -1),
  },
};
