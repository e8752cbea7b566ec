const KINDS = {
  '': 'condition',
  '<': 'global',
  '=': 'equality',
  X: 'negation',
  '^': 'existence',
  '+': 'addition',
} as const;

export interface Anchor {
  readonly modifier: keyof typeof KINDS;
  readonly kind: (typeof KINDS)[keyof typeof KINDS];
  readonly key: string;
}

const ANCHOR = /^([+<=X^]?)\((.+)\)$/;

/** Reads a pattern key such as `=(name)`. It gives undefined for an ordinary key. */
export function parseAnchor(text: string): Anchor | undefined {
  if (!text.includes('(')) return undefined;
  const [, written, key] = ANCHOR.exec(text.trim()) ?? [];
  const modifier = written as Anchor['modifier'];
  return key === undefined ? undefined : { modifier, kind: KINDS[modifier], key };
}
