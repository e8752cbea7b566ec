// `npm run test:cluster [-- FILTER...]`: installs missing programs, then runs the tests that need them and,
// with no filter, the fixed sample of Chainsaw scenarios if Kyverno's public cases are there.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { findCorpus } from '../corpus.js';
import { ensurePrograms, programPath } from './programs.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const passes = (...args) =>
  spawnSync(process.execPath, args, { stdio: 'inherit', env: { ...process.env, PATH: programPath } }).status === 0;

ensurePrograms();
const filters = process.argv.slice(2);
const results = [
  passes(here('../../node_modules/vitest/vitest.mjs'), 'run', '--config', here('vitest.config.js'), ...filters),
];
if (filters.length === 0) {
  if (findCorpus()) results.push(passes(here('../chainsaw/run.js'), '--sample', '--jobs=4'));
  else console.log("Left out: the sample of Chainsaw scenarios, which needs Kyverno's public cases (docs/testing.md).");
}
process.exitCode = results.every(Boolean) ? 0 : 1;
