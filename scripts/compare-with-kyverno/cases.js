// Kyverno's public command-line cases: recording what Kyverno answers to each, and holding Thyra against that record.
// The record is `expected.jsonl`, with a line for each folder that has a kyverno-test.yaml. A line has the folder as its
// `id`, the arguments for `apply`, and an answer for each check: `test`, `verdicts`, `messages` and `outputs`.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { globSync } from 'tinyglobby';
import { askApply, askTest, differences, readDocuments } from './answers.js';

const APPLY_CHECKS = ['verdicts', 'messages', 'outputs'];
/** Where a map has several failing keys Kyverno names one at random, so an answer counts only if it is repeated. */
const ASKINGS = 3;
const FLAG_OF_FIELD = {
  resources: '-r',
  variables: '-f',
  userinfo: '-u',
  exceptions: '-e',
  context: '--context-file',
  targetResources: '--target-resource',
  paramResources: '--parameter-resource',
};

export const findCases = (corpus) =>
  globSync('**/kyverno-test.yaml', { cwd: corpus, dot: true })
    .sort()
    .map((file) => ({ id: dirname(file) }));

/** The arguments that give `apply` the inputs of a test. */
function applyArguments(folder) {
  const [test] = readDocuments(join(folder, 'kyverno-test.yaml'));
  const flags = Object.entries(FLAG_OF_FIELD).flatMap(([field, flag]) =>
    [test[field] ?? []].flat().flatMap((file) => [flag, file]),
  );
  return test.resources && test.policies ? [...test.policies, ...flags] : undefined;
}

/** Kyverno's answer, or the part of it that was the same each time. */
async function repeatable(ask, fields) {
  const answers = [];
  while (answers.length < ASKINGS) answers.push(await ask());
  const [first] = answers;
  const isSteady = (field) => answers.every((each) => differences(first[field], each[field]).length === 0);
  const kept = fields.filter((field) => first[field]?.length > 0 && isSteady(field));
  return { first, steady: Object.fromEntries(kept.map((field) => [field, first[field]])) };
}

/** A test that this Kyverno does not pass is meant to fail, or needs a later release or a network. It is left out. */
export async function recordCase(corpus, { id }) {
  const where = { cwd: join(corpus, id) };
  const tested = await repeatable(() => askTest('kyverno', where), ['rows']);
  if (tested.first.code !== 0) return undefined;
  const apply = applyArguments(where.cwd);
  const applied = apply && (await repeatable(() => askApply('kyverno', apply, where), APPLY_CHECKS)).steady;
  return { id, test: tested.steady.rows, ...(applied?.verdicts && { apply, ...applied }) };
}

/** In place of rows, a record may say only that the test `passes` or `fails` by its own expectations. */
function testDifferences(expected, { code, rows }) {
  const status = code === (expected === 'fails' ? 1 : 0) ? [] : [`Thyra exits with ${code}`];
  if (Array.isArray(expected)) return [...status, ...differences(expected, rows)];
  return rows.length > 0 ? status : ['Thyra gives no rows'];
}

/** Gives `{check, lines}` for each check that the record holds. A check with no lines agrees. */
export async function checkCase(corpus, recorded) {
  const where = { cwd: join(corpus, recorded.id) };
  const checks = [];
  if (recorded.test)
    checks.push({ check: 'test', lines: testDifferences(recorded.test, await askTest('thyra', where)) });
  if (!recorded.apply) return checks;
  const ours = await askApply('thyra', recorded.apply, where);
  const held = APPLY_CHECKS.filter((check) => recorded[check]);
  return [...checks, ...held.map((check) => ({ check, lines: differences(recorded[check], ours[check]) }))];
}

/** The checks that differ on purpose, each as `CASE CHECK`. */
export function knownDifferences() {
  const cwd = fileURLToPath(new URL('../../test/conformance', import.meta.url));
  const lines = globSync('known-*.txt', { cwd, absolute: true }).flatMap((file) =>
    readFileSync(file, 'utf8').split('\n'),
  );
  return new Set(lines.map((line) => line.split(/\s+/, 2).join(' ')));
}
