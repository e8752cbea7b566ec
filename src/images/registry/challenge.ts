const MAX_CHALLENGE_LENGTH = 4096;
const PARAMETER = /(?:^|[\s,])([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))/g;

export interface Challenge {
  readonly scheme: string;
  readonly parameters: ReadonlyMap<string, string>;
}

/** Reads a WWW-Authenticate header, and prefers a token where it offers several schemes. */
export function parseChallenge(header: string | string[] | undefined): Challenge {
  const offers = [header ?? ''].flat().map((offer) => offer.slice(0, MAX_CHALLENGE_LENGTH).trim());
  const text = offers.find((offer) => /^bearer\b/i.test(offer)) ?? offers[0] ?? '';
  const parameters = new Map<string, string>();
  for (const [, name = '', quoted, bare = ''] of text.matchAll(PARAMETER)) {
    if (!parameters.has(name.toLowerCase()))
      parameters.set(name.toLowerCase(), quoted?.replaceAll(/\\(.)/g, '$1') ?? bare);
  }
  return { scheme: (/^\w+/.exec(text)?.[0] ?? '').toLowerCase(), parameters };
}
