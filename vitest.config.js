import { defineConfig } from 'vitest/config';
import { noCloudProbes } from './test/no-cloud-probes.js';

/** A file that replaces a module needs modules of its own, or what it replaced would depend on the other files. */
const ISOLATED = 'test/**/*.isolated.test.ts';

export default defineConfig({
  test: {
    experimental: { fsModuleCache: true, fsModuleCachePath: '.cache/vitest' },
    env: noCloudProbes,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'shared',
          include: ['test/**/*.test.ts'],
          // The cluster tests need programs besides Node; `npm run test:cluster` installs those and runs them.
          exclude: ['test/cluster/**', ISOLATED],
          // Importing the engine again for each file would take longer than the tests do.
          isolate: false,
        },
      },
      { extends: true, test: { name: 'isolated', include: [ISOLATED], isolate: true } },
    ],
  },
});
