import { interned } from '../values/interned.ts';

/** Each part may hold wildcards. */
export interface KindSelector {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly subresource: string;
}

const VERSION = /^(?:v\d+(?:(?:alpha|beta)\d*)?|\*)$/;
const selectors = interned<KindSelector>();

/** Reads `[[group/]version/]Kind[/subresource]`, where a dot may also stand before the subresource. */
export function parseKindSelector(text: string): KindSelector {
  return selectors(text, () => parse(text));
}

function parse(text: string): KindSelector {
  const parts = text.split('/');
  parts.push(...(parts.pop() ?? '').split('.'));
  const [group = '', version = '', kind = '', subresource = ''] = [...omittedParts(parts), ...parts];
  return { group, version, kind, subresource };
}

function omittedParts(parts: readonly string[]): string[] {
  const [first = '', second = ''] = parts;
  if (parts.length > 3 || (parts.length === 3 && !VERSION.test(first))) return [];
  const isKindAndSubresource = parts.length === 2 && first === '*' && second === second.toLowerCase();
  return parts.length > 1 && VERSION.test(first) && !isKindAndSubresource ? ['*'] : ['*', '*'];
}
