// The prover against the real engine, on seeded samples. scripts/measure-prove.js does the same on a whole library.
import { expect, test } from 'vitest';
import { asDocuments, checkTranslation, findDifference, SOURCES } from '../../scripts/measure-prove/oracle.js';
import { plant } from '../../scripts/measure-prove/plant.js';
import { seeded } from '../../scripts/measure-prove/random.js';
import { SAMPLES, SEEDS } from './policies.ts';

const product = Object.assign(
  {},
  ...(await Promise.all(SOURCES.map((file) => import(/* @vite-ignore */ `../../${file}`)))),
);
const SEED = Number(process.env.THYRA_PROVE_SEED ?? 1);
const samples = Object.entries(SAMPLES);

test.each(samples)('the translation of %s gives the results of the engine', (_, documents) => {
  expect(new product.Policies(asDocuments(documents)).others).toEqual([]);
  const { compared, failing, disagreements } = checkTranslation(product, documents, {
    seeds: SEEDS,
    random: seeded(SEED),
    count: 150,
  });
  expect(disagreements.slice(0, 1)).toEqual([]);
  expect(failing).toBeGreaterThan(0);
  expect(compared).toBeGreaterThan(failing);
});

test('no planted change that the engine reveals is proved, and nine in ten are refuted', { timeout: 300_000 }, () => {
  const random = seeded(SEED);
  const verdicts = samples.flatMap(([name, [policy, ...others]]) =>
    [1, 2, 3].flatMap(() => {
      const { changed, magic, where } = plant(policy, random);
      const [before, after] = [policy, changed].map((each) => [each, ...others]);
      if (new product.Policies(asDocuments(after)).others.length > 0) return [];
      const { verdict } = product.compare(asDocuments(before), asDocuments(after), { timeout: 240_000 });
      if (verdict === 'refuted') return verdict;
      const difference = findDifference(product, before, after, { seeds: SEEDS, random, magic, count: 100 });
      if (verdict === 'proved') expect(difference, `${name}: ${where}`).toBeUndefined();
      return difference ? verdict : [];
    }),
  );
  expect(verdicts.length).toBeGreaterThan(60);
  expect(verdicts.filter((verdict) => verdict === 'refuted').length / verdicts.length).toBeGreaterThan(0.9);
});

test('the fuzzer finds a planted difference, so the test above can fail', () => {
  const [policy] = SAMPLES.wildcards;
  const changed = structuredClone(policy);
  changed.spec.rules[0].validate.pattern.spec.containers[0].image += ' | zq7';
  expect(
    findDifference(product, [policy], [changed], { seeds: SEEDS, random: seeded(1), magic: 'zq7', count: 1000 }),
  ).toBeDefined();
});
