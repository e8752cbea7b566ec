// Each quick reading of a text, held to the slow and general one.
import fc from 'fast-check';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { findManifests } from '../../src/offline/input/manifests.ts';
import { blockLocator } from '../../src/policy/block-position.ts';
import { locate } from '../../src/policy/position.ts';
import { parseJson } from '../../src/values/json/text.ts';
import { compileRegex } from '../../src/values/text/regex.ts';
import { matchWildcard } from '../../src/values/text/wildcard.ts';
import { readBlockStyle } from '../../src/values/yaml/block.ts';
import { readingSchema } from '../../src/values/yaml/scalars.ts';
import { formatYaml, parseYamlDocuments } from '../../src/values/yaml.ts';
import { fuzzOptions } from './options.ts';

const check = (...args) => fc.assert(fc.property(...args), fuzzOptions);
const parseFully = (text) => loadAll(text, undefined, { schema: readingSchema(), json: true });
const madeOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });

function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const mapsOf = (key, leaf) =>
  fc.letrec((tie) => ({
    map: fc.array(fc.tuple(key, tie('value')), { minLength: 1, maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof({ maxDepth: 3 }, leaf, tie('map'), fc.array(tie('value'), { maxLength: 3 })),
  })).map;
const key = fc.constantFrom('a', 'b', 'c.d/e', 'constructor');
const written = mapsOf(key, fc.oneof(fc.string({ maxLength: 3 }), fc.nat(), fc.constant(null))).map((map) =>
  formatYaml(map),
);

test('the quick reader agrees with the full parser on a written document with slips of the hand', () => {
  const slip = fc.tuple(fc.nat(), fc.nat(2), fc.oneof(fc.string({ maxLength: 2 }), madeOf(' \n#-:', 3)));
  let answered = 0;
  check(written, fc.array(slip, { maxLength: 2 }), (clean, slips) => {
    const text = slips.reduce(
      (before, [at, cut, typed]) => [...before].toSpliced(at % before.length, cut, typed).join(''),
      clean,
    );
    const quick = readBlockStyle(text);
    if (quick === undefined) return;
    answered++;
    expect([quick]).toEqual(parseFully(text));
  });
  expect(answered).toBeGreaterThan(fuzzOptions.numRuns / 10);
});

test('a place that is found quickly is the one that the full parser finds', async () => {
  const path = fc.array(fc.oneof(key, fc.nat(2)), { maxLength: 3 });
  const property = fc.asyncProperty(written, path, async (text, steps) => {
    const quick = blockLocator(text)(steps);
    // A tab is enough to send the text to the full parser.
    if (quick) expect(quick).toEqual((await locate({ file: 'f', text: `${text}#\t`, index: 0 }, steps)).range);
  });
  await fc.assert(property, fuzzOptions);
});

test('documents that are read one at a time are those of the whole text', () => {
  const lines = ['---\n', '---\r\n', '--- # c\n', '--- a\n', '...\n', '# c\n', '\n', 'a: 1\n', 'b: |\n', '  ---\n'];
  check(madeOf([...lines, '---x: 1\n', '%YAML 1.1\n---\n'], 7), (text) => {
    const [whole, apart] = [attempt(() => parseFully(text)), attempt(() => parseYamlDocuments(text))];
    if (whole && apart) expect(apart.filter(Boolean)).toEqual(whole.filter(Boolean));
  });
});

test('the type that is read off the text of a manifest is the one that it has', () => {
  const kinds = ['kind: Pod', 'kind: Job', '"kind": Job', '? kind\n: Job', '<<: {kind: Job}', '&k kind: Job'];
  const others = ['!!str kind: Job', '"\\x6bind": Job', '  Set', 'a: "b', 'c"', 'a: |', 'a: {', '}', '# c'];
  check(fc.array(fc.constantFrom(...kinds, ...others), { maxLength: 4 }), (lines) => {
    const text = ['apiVersion: v1', ...lines].join('\n');
    for (const manifest of attempt(() => findManifests([{ file: 'f', text }]).manifests) ?? []) {
      expect(attempt(() => manifest.read().value.kind) ?? manifest.kind).toBe(manifest.kind);
    }
  });
});

test('JSON beside a 64-bit integer is read as it is alone', () => {
  check(mapsOf(fc.oneof(key, fc.constant('__proto__')), fc.oneof(fc.string(), fc.integer())), (map) => {
    const text = JSON.stringify(map);
    expect(JSON.stringify(parseJson(`[${text},9223372036854775807]`)[0])).toBe(text);
  });
});

test('a wildcard matches what its regular expression matches', () => {
  check(madeOf('ab*?é😀', 6), madeOf('abé😀\n', 6), (pattern, text) => {
    const regex = compileRegex(`^(?s:${pattern.replaceAll('?', '.').replaceAll('*', '.*')})$`);
    expect(matchWildcard(pattern, text)).toBe(regex.test(text));
  });
});
