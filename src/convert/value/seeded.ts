/** The same numbers from 0 up to 1 on every run (a Lehmer generator). */
export function seeded(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = (seed * 7919 + 104_729) % modulus || 1;
  return () => (state = (state * 48_271) % modulus) / modulus;
}
