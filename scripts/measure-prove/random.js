/** A generator of pseudo-random choices that gives the same ones for the same seed. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0 || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return { next, pick: (items) => items[Math.floor(next() * items.length)] };
}

/** Every part of a JSON value, with the list or map that holds it. */
export function* partsOf(value, path = []) {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, member] of Object.entries(value)) {
    const key = Array.isArray(value) ? Number(name) : name;
    yield { holder: value, key, value: member, path: [...path, key] };
    yield* partsOf(member, [...path, key]);
  }
}
