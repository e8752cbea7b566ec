import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { noCloudProbes } from '../no-cloud-probes.js';

/** Vitest starts the largest files first. These are short but take long, and would run alone at the end. */
const SLOW = /generate-kills|switch\/switch|server\/faults|server\/availability|background\/model/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/cluster/**/*.test.ts'],
    // Each file has its own control plane, and spends most of its time waiting for it.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    env: noCloudProbes,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
