import { isObject, own, type Json, type JsonObject } from '../../values/json.ts';
import { compileWildcard, hasWildcard } from '../../values/wildcard.ts';
import { parseAnchor, type Anchor } from './anchor.ts';
import { Miss, type Matcher } from './miss.ts';

type FieldCheck = (map: JsonObject) => Miss | undefined;
type Child = (part: Json) => Matcher;

/** Anchors are tried first, since they decide whether the rest applies. The order fixes which failure is named. */
export function buildMapMatcher(pattern: JsonObject, child: Child): Matcher {
  const guards: FieldCheck[] = [];
  const fields: FieldCheck[] = [];
  for (const text of Object.keys(pattern).sort()) {
    const wanted = pattern[text] ?? null;
    const anchor = parseAnchor(text);
    const kind = anchor?.kind === 'addition' ? undefined : anchor?.kind;
    const check = checkField(kind && anchor ? anchor.key : text, kind, valueMatcher(kind, wanted, child));
    if (kind && kind !== 'global') guards.push(check);
    else if (kind || holdsAnchors(wanted)) fields.unshift(check);
    else fields.push(check);
  }
  return (value) => {
    if (!isObject(value)) return new Miss(value, pattern);
    let miss = checkGuards(guards, value);
    for (let at = 0; !miss && at < fields.length; at++) miss = fields[at]?.(value);
    return miss;
  };
}

function checkGuards(guards: readonly FieldCheck[], map: JsonObject): Miss | undefined {
  let unmet: Miss | undefined;
  let applied = false;
  for (const guard of guards) {
    const miss = guard(map);
    if (!miss) applied = true;
    else if (miss.unmet && !miss.decisive) unmet ??= miss;
    else {
      miss.decisive = false;
      return miss;
    }
  }
  return applied ? undefined : unmet;
}

function checkField(key: string, kind: Anchor['kind'] | undefined, matcher: Matcher): FieldCheck {
  if (hasWildcard(key)) return checkWildcardField(key, kind, matcher);
  if (key in Object.prototype) return (map) => matcher(own(map, key))?.under(key);
  return (map) => matcher(map[key])?.under(key);
}

/** A key with wildcards, as for labels, stands for every key that it matches. A condition needs only one to hold. */
function checkWildcardField(key: string, kind: Anchor['kind'] | undefined, matcher: Matcher): FieldCheck {
  const matches = compileWildcard(key);
  return (map) => {
    const names = Object.keys(map).filter(matches).sort();
    if (names.length === 0) return matcher(undefined)?.under(key);
    const misses = names.flatMap((name) => matcher(map[name])?.under(name) ?? []);
    return (kind === 'condition' || kind === 'global') && misses.length < names.length ? undefined : misses[0];
  };
}

function valueMatcher(kind: Anchor['kind'] | undefined, wanted: Json, child: Child): Matcher {
  if (kind === 'negation') return (value) => (value === undefined ? undefined : new Miss(value, null));
  if (kind === 'existence') return existenceMatcher(wanted, child);
  if (!kind && wanted === '*') return requireAnyValue;
  const matcher = child(wanted);
  switch (kind) {
    case 'equality':
      return (value) => (value === undefined ? undefined : matcher(value));
    case 'global':
      return (value) => (value === undefined ? undefined : matcher(value)?.asUnmet('global'));
    case 'condition':
      return (value) => (value === undefined ? new Miss(value, wanted) : matcher(value))?.asUnmet('conditional');
    default:
      return matcher;
  }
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
    if (value === undefined) return undefined;
    const holds = Array.isArray(value) && matchers?.every((matcher) => value.some((item) => !matcher(item)));
    return holds ? undefined : new Miss(value, wanted);
  };
}

function holdsAnchors(pattern: Json): boolean {
  if (Array.isArray(pattern)) return pattern.some(holdsAnchors);
  return isObject(pattern) && Object.entries(pattern).some(([key, value]) => parseAnchor(key) || holdsAnchors(value));
}
