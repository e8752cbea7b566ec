import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/cluster/**/*.test.ts'],
    // Each file starts a control plane, which takes a core while it starts.
    maxWorkers: '50%',
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
