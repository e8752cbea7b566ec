import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compile, decide, evaluate, noPorts } from '../../src/index.ts';
import { compileMatcher } from '../../src/rules/classic/pattern/matcher.ts';
import { parseTemplate } from '../../src/rules/classic/variables/syntax.ts';
import { formatGoJson } from '../../src/values/text/go-format.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { admissionOf, outcomes, pod, policy } from '../classic/harness.ts';
import { fuzzOptions } from './options.ts';

// The engine turns whatever is thrown into a result, so a crash shows only by its words.
const CRASH = /is not a function|Cannot read|not iterable|call stack/;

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

const steps = fc.array(fc.oneof(name, fc.constantFrom('0', '-', '-1')), { maxLength: 3 });
const pointer = steps.map((each) => ['/spec', ...each].join('/'));
const operation = fc.record({
  op: fc.constantFrom('add', 'add', 'remove', 'replace', 'move', 'copy'),
  path: pointer,
  from: pointer,
  value: fc.oneof(values, text),
});
const mutation = fc.oneof(
  patterns.map((spec) => ({ patchStrategicMerge: { spec } })),
  fc.array(operation, { minLength: 1, maxLength: 2 }).map((list) => ({ patchesJson6902: JSON.stringify(list) })),
);

test('the patch of a decision gives the mutated resource, and the input is left alone', () => {
  let patches = 0;
  fc.assert(
    fc.property(fc.array(mutation, { minLength: 1, maxLength: 2 }), values, (mutations, spec) => {
      const match = { resources: { kinds: ['Widget'] } };
      const set = compile(
        mutations.map((mutate, at) => ({ value: policy({ match, mutate }, {}, { name: `p${at}` }) })),
      );
      const admission = admissionOf({ apiVersion: 'example.io/v1', kind: 'Widget', metadata: { name: 'w' }, spec });
      const before = JSON.stringify(admission);
      const evaluation = evaluate(set, { admission }, noPorts);
      for (const { message } of [...set.diagnostics, ...outcomes(evaluation)]) expect(message).not.toMatch(CRASH);
      expect(JSON.stringify(admission)).toBe(before);
      const { allowed, patch } = decide(evaluation, admission);
      if (!allowed) return;
      if (patch.length > 0) patches++;
      expect(formatGoJson(applyPatch(admission.object, patch))).toBe(formatGoJson(evaluation.patched));
    }),
    fuzzOptions,
  );
  expect(patches).toBeGreaterThan(fuzzOptions.numRuns / 10);
});

test('variables and references in a pattern or a message give a verdict or a clear error', () => {
  fc.assert(
    fc.property(patterns, text, values, (spec, message, given) => {
      const set = compile([{ value: policy({ validate: { message, pattern: { spec } } }) }]);
      const evaluation = evaluate(set, { admission: admissionOf(pod(given)) }, noPorts);
      expect(evaluation.results).toHaveLength(set.policies.length);
      for (const each of [...set.diagnostics, ...outcomes(evaluation)]) expect(each.message).not.toMatch(CRASH);
    }),
    fuzzOptions,
  );
});
