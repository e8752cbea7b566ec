// `npm run test:lts [-- FILTER...]` runs the unit tests, against the last build, on the newest long-term release of Node.
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { nodeRelease } from '../test/cluster/programs.js';

const NEWEST_LTS = '26';

const bin = join(nodeRelease(NEWEST_LTS), 'bin');
const { status } = spawnSync(join(bin, 'node'), ['node_modules/vitest/vitest.mjs', 'run', ...process.argv.slice(2)], {
  stdio: 'inherit',
  env: { ...process.env, PATH: bin + delimiter + process.env.PATH },
});
process.exitCode = status ?? 1;
