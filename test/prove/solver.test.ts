import fc from 'fast-check';
import { expect, test } from 'vitest';
import { all, any, choice, resetFormulas, TRUE } from '../../src/prove/logic/formula.ts';
import { NOWHERE } from '../../src/prove/logic/place.ts';
import { findText } from '../../src/prove/solver/automata.ts';
import { Search } from '../../src/prove/solver/search.ts';
import { compileRegex } from '../../src/values/text/regex.ts';
import { matchWildcard } from '../../src/values/text/wildcard.ts';

const VARIABLES = 8;
const literal = fc.tuple(fc.nat(VARIABLES - 1), fc.boolean());
const { formula } = fc.letrec((tie) => ({
  formula: fc.record({
    isAll: fc.boolean(),
    parts: fc.array(fc.oneof({ maxDepth: 2 }, literal, tie('formula')), { minLength: 2, maxLength: 4 }),
  }),
}));

test('the solver agrees with a truth table', () => {
  const holds = (node, bits) =>
    Array.isArray(node)
      ? Boolean(bits & (1 << node[0])) === node[1]
      : node.parts[node.isAll ? 'every' : 'some']((part) => holds(part, bits));
  const build = (node) =>
    Array.isArray(node)
      ? (node[1] ? 1 : -1) * choice(String(node[0]), NOWHERE)
      : (node.isAll ? all : any)(node.parts.map(build));
  const clauses = fc.array(
    fc.record({
      isAll: fc.constant(false),
      parts: fc.array(fc.oneof({ weight: 9, arbitrary: literal }, formula), { minLength: 3, maxLength: 3 }),
    }),
    { minLength: 25, maxLength: 45 },
  );
  const seen = new Set();
  fc.assert(
    fc.property(clauses, (parts) => {
      resetFormulas();
      const root = { isAll: true, parts };
      const isSatisfiable = Array.from({ length: 2 ** VARIABLES }).some((_, bits) => holds(root, bits));
      seen.add(isSatisfiable);
      expect(new Search(build(root), () => TRUE).next() !== undefined).toBe(isSatisfiable);
    }),
    { seed: 1, numRuns: 300 },
  );
  expect(seen.size).toBe(2);
});

test('automata find a text wherever a short one exists, and the text is right', () => {
  const languages = [
    ...[
      '^a*$',
      'ab',
      '^(a|b)-?$',
      '\\bb\\b',
      '(?i)^A',
      '(?m)^b$',
      '^.{2,3}$',
      '[^a]$',
      '^$',
      'a\\B',
      '^a|b$',
      '\\*',
    ].map((regex) => ({ language: { regex }, holds: (text) => compileRegex(regex).test(text) })),
    ...['ab', ''].map((patternsFor) => ({
      language: { patternsFor },
      holds: (text) => matchWildcard(text, patternsFor),
    })),
  ];
  const texts = [''];
  for (const text of texts) if (text.length < 4) texts.push(...Array.from('abA-\n*?', (character) => text + character));
  const demands = fc.array(fc.tuple(fc.constantFrom(...languages), fc.boolean()), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(demands, (wanted) => {
      const fits = (text) => wanted.every(([{ holds }, isIn]) => holds(text) === isIn);
      const found = findText(wanted.map(([{ language }, isIn]) => ({ language, isIn })));
      expect(found === null ? texts.find(fits) : fits(found)).toBe(found === null ? undefined : true);
    }),
    { seed: 1, numRuns: 300 },
  );
});
