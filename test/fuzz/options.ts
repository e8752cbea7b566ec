// Quick and repeatable by default. `npm run fuzz` sets both variables for a long run from a fresh seed.
export const fuzzOptions = {
  numRuns: Number(process.env.FUZZ_RUNS ?? 300),
  seed: Number(process.env.FUZZ_SEED ?? 1),
};
