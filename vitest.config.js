import { defineConfig } from 'vitest/config';
import { noCloudProbes } from './test/no-cloud-probes.js';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These need programs besides Node; `npm run test:cluster` installs them and runs these.
    exclude: ['test/cluster/**'],
    // Importing the engine again for each file would take longer than the tests do.
    isolate: false,
    experimental: { fsModuleCache: true, fsModuleCachePath: '.cache/vitest' },
    env: noCloudProbes,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
