import { isObject, type Json, type JsonObject } from '../../../values/json.ts';
import { compileWildcard, hasWildcard } from '../../../values/text/wildcard.ts';
import { parseAnchor, type Anchor } from './anchor.ts';
import { Miss, type Matcher } from './miss.ts';
import { meter } from '../../../values/meter.ts';
import { meterSort } from '../../../values/text/go-format.ts';

type Child = (part: Json) => Matcher;

interface Field {
  readonly key: string;
  readonly matcher: Matcher;
  /** Whether it holds where the key is absent, as most fields of most patterns do. */
  readonly isOptional: boolean;
  /** This checks the field where its key holds a wildcard, or is one that every object inherits. */
  readonly special: ((map: JsonObject) => Miss | undefined) | undefined;
}

/** Anchors are tried first, since they decide whether the rest applies. The order fixes which failure is named. */
export function orderFields<T>(
  keys: string[],
  nestsAnchors: (text: string) => boolean,
  build: (text: string, key: string, kind: Anchor['kind'] | undefined) => T,
): { guards: T[]; others: T[] } {
  const [guards, others]: [T[], T[]] = [[], []];
  for (const text of keys.sort()) {
    const anchor = parseAnchor(text);
    const kind = anchor?.kind === 'addition' ? undefined : anchor?.kind;
    const field = build(text, kind && anchor ? anchor.key : text, kind);
    if (kind && kind !== 'global') guards.push(field);
    else if (kind || nestsAnchors(text)) others.unshift(field);
    else others.push(field);
  }
  // A list that grew by `push` has room for 17 items, and a copy has none to spare.
  return { guards: guards.slice(), others: others.slice() };
}

export function buildMapMatcher(pattern: JsonObject, child: Child): Matcher {
  const keys = Object.keys(pattern);
  meter(8 * keys.length);
  const { guards, others } = orderFields(
    keys,
    (text) => holdsAnchors(pattern[text] ?? null),
    (text, key, kind) => buildField(key, kind, valueMatcher(kind, pattern[text] ?? null, child)),
  );
  return (value) => {
    if (!isObject(value)) return new Miss(value, pattern);
    let miss = checkGuards(guards, value);
    for (let at = 0; !miss && at < others.length; at++) miss = checkField(others[at] as Field, value);
    return miss;
  };
}

function checkGuards(guards: readonly Field[], map: JsonObject): Miss | undefined {
  let unmet: Miss | undefined;
  let applied = false;
  for (let at = 0; at < guards.length; at++) {
    const miss = checkField(guards[at] as Field, map);
    if (!miss) applied = true;
    else if (miss.unmet && !miss.decisive) unmet ??= miss;
    else {
      miss.decisive = false;
      return miss;
    }
  }
  return applied ? undefined : unmet;
}

function checkField(field: Field, map: JsonObject): Miss | undefined {
  if (field.special) return field.special(map);
  const value = map[field.key];
  return value === undefined && field.isOptional ? undefined : field.matcher(value)?.under(field.key);
}

function buildField(key: string, kind: Anchor['kind'] | undefined, matcher: Matcher): Field {
  const isOptional = kind !== undefined && kind !== 'condition';
  const field = { key, matcher, isOptional, special: undefined };
  return isSpecialKey(key)
    ? { ...field, special: checkByNames(field, kind === 'condition' || kind === 'global') }
    : field;
}

export function isSpecialKey(key: string): boolean {
  return hasWildcard(key) || key in Object.prototype;
}

/** A key with wildcards, as for labels, stands for every key that it matches. A condition needs only one to hold. */
function checkByNames({ key, matcher, isOptional }: Field, isCondition: boolean): Field['special'] {
  const matches = compileWildcard(key);
  return (map) => {
    const names = Object.keys(map).filter(matches);
    meterSort(names.length);
    names.sort();
    if (names.length === 0) return isOptional ? undefined : matcher(undefined)?.under(key);
    const misses = names.flatMap((name) => matcher(map[name])?.under(name) ?? []);
    return isCondition && misses.length < names.length ? undefined : misses[0];
  };
}

function valueMatcher(kind: Anchor['kind'] | undefined, wanted: Json, child: Child): Matcher {
  if (kind === 'negation') return (value) => new Miss(value, null);
  if (kind === 'existence') return existenceMatcher(wanted, child);
  if (!kind && wanted === '*') return requireAnyValue;
  const matcher = child(wanted);
  if (kind === 'global') return (value) => matcher(value)?.asUnmet('global');
  if (kind !== 'condition') return matcher;
  return (value) => (value === undefined ? new Miss(value, wanted) : matcher(value))?.asUnmet('conditional');
}

function requireAnyValue(value: Json | undefined): Miss | undefined {
  if (value !== undefined && value !== null) return undefined;
  const miss = new Miss(value, '*');
  miss.namesParent = true;
  return miss;
}

function existenceMatcher(wanted: Json, child: Child): Matcher {
  const matchers = Array.isArray(wanted) ? wanted.map(child) : undefined;
  return (value) => {
    const holds = Array.isArray(value) && matchers?.every((matcher) => value.some((item) => !matcher(item)));
    return holds ? undefined : new Miss(value, wanted);
  };
}

export function holdsAnchors(pattern: Json): boolean {
  if (Array.isArray(pattern)) return pattern.some(holdsAnchors);
  return (
    isObject(pattern) && Object.keys(pattern).some((key) => parseAnchor(key) || holdsAnchors(pattern[key] ?? null))
  );
}
