import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { noCloudProbes } from '../no-cloud-probes.js';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/cluster/**/*.test.ts'],
    // Each file has its own control plane, and spends most of its time waiting for it.
    maxWorkers: 3,
    env: noCloudProbes,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
