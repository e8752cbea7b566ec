import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compile, decide, evaluate, noPorts } from '../../src/index.ts';
import { compileMatcher } from '../../src/runtime/pattern/matcher.ts';
import { parseTemplate } from '../../src/runtime/variables/syntax.ts';
import { formatGoJson } from '../../src/values/go-text.ts';
import { applyPatch } from '../../src/values/patch.ts';
import { admissionOf, policy } from '../classic/harness.ts';
import { fuzzOptions } from './options.ts';

const joined = (...tokens) => fc.array(fc.constantFrom(...tokens), { maxLength: 12 }).map((parts) => parts.join(''));
const text = joined(
  '{{',
  '}}',
  '{',
  '}',
  '\\',
  'request.name',
  ' ',
  '$(',
  ')',
  './',
  '*',
  '?',
  '|',
  '&',
  '!',
  '>',
  '1',
  '-',
  'Gi',
  'a',
);
const name = fc.constantFrom('a', 'b', 'name', '__proto__', 'constructor');
const anchored = fc.tuple(fc.constantFrom('', '=', 'X', '^', '<', '+'), name).map(([mark, key]) => `${mark}(${key})`);
const tree = (key, leaf) =>
  fc.letrec((tie) => ({
    map: fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof(
      { maxDepth: 4 },
      leaf,
      fc.boolean(),
      fc.nat(3),
      fc.constant(null),
      tie('map'),
      fc.array(tie('value'), { maxLength: 3 }),
    ),
  })).map;
const patterns = tree(fc.oneof(name, anchored), fc.oneof(name, text));
const values = tree(name, name);

test('a template keeps all of its text', () => {
  fc.assert(
    fc.property(text, (written) => {
      const pieces = parseTemplate(written).map((piece) =>
        typeof piece === 'string' ? piece : written.slice(piece.start, piece.end),
      );
      expect(pieces.join('').replaceAll('\\', '')).toBe(written.replaceAll('\\', ''));
    }),
    fuzzOptions,
  );
});

test('a pattern matches or names a place', () => {
  fc.assert(
    fc.property(patterns, values, (pattern, value) => {
      expect(compileMatcher(pattern)(value)?.place ?? '/').toMatch(/^\//);
    }),
    fuzzOptions,
  );
});

test('the patch of a decision gives the mutated resource, and the input is left alone', () => {
  fc.assert(
    fc.property(patterns, values, (overlay, spec) => {
      const match = { resources: { kinds: ['Widget'] } };
      const set = compile([{ value: policy({ match, mutate: { patchStrategicMerge: { spec: overlay } } }) }]);
      const admission = admissionOf({ apiVersion: 'example.io/v1', kind: 'Widget', metadata: { name: 'w' }, spec });
      const before = JSON.stringify(admission);
      const evaluation = evaluate(set, { admission }, noPorts);
      for (const { outcome } of evaluation.results)
        expect(outcome.message).not.toMatch(/is not a function|Cannot read|not iterable/);
      expect(formatGoJson(applyPatch(admission.object, decide(evaluation, admission).patch))).toBe(
        formatGoJson(evaluation.patched),
      );
      expect(JSON.stringify(admission)).toBe(before);
    }),
    fuzzOptions,
  );
});
