const MAX_ENTRIES = 1000;
const MAX_KEY_CHARACTERS = 1000;

/**
 * Makes a function that gives one shared value for each key, so that thousands of policies which name the same kinds
 * do not each hold a copy. Users choose the keys, so it remembers only so many, and no long ones.
 */
export function interned<T extends object>(): (key: string, make: () => T) => T {
  const known = new Map<string, T>();
  return (key, make) => {
    const value = known.get(key) ?? make();
    if (known.size >= MAX_ENTRIES) known.clear();
    if (key.length <= MAX_KEY_CHARACTERS) known.set(key, value);
    return value;
  };
}
