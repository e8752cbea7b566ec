// Runs the property tests for much longer than `npm test` does, from a new seed: npm run fuzz [-- RUNS [SEED]]
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';

const [runs = '100000', seed = String(randomInt(2 ** 31))] = process.argv.slice(2);
console.log(`${runs} runs of each property, from the seed ${seed}`);
const env = { ...process.env, FUZZ_RUNS: runs, FUZZ_SEED: seed };
const args = ['--no-install', 'vitest', 'run', 'test/fuzz', '--testTimeout=0'];
process.exitCode = spawnSync('npx', args, { env, stdio: 'inherit' }).status ?? 1;
