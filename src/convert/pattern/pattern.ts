// This folder translates a classic validation pattern into CEL. It walks the pattern as the engine would, and builds
// the condition for each way in which the match can end (state.ts). scalar.ts translates leaves such as `?*` or `>2`.
import type { Anchor } from '../../rules/classic/pattern/anchor.ts';
import { holdsAnchors, orderFields } from '../../rules/classic/pattern/map.ts';
import { hasVariables } from '../../rules/classic/variables/syntax.ts';
import { isObject, type Json, type JsonObject, type JsonPath } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, isFalse, isTrue, not, or, TRUE } from '../cel/logic.ts';
import { compareAsQuantities, hasType, matchesGlob, matchesWildcard } from '../cel/text.ts';
import { type Cel, list, literal, local, method, select } from '../cel/tree.ts';
import { at, refuse } from '../refusal.ts';
import { cases } from '../value/cases.ts';
import { every, itemsOf, keysOf, some, where } from '../value/sequence.ts';
import { spellWildcard } from '../value/shape.ts';
import {
  asText,
  constant,
  entry,
  field,
  knownValue,
  orElse,
  asPresent,
  typeOf,
  type TranslatedValue,
  zeroOf,
} from '../value/value.ts';
import { compileScalar, matchesItself, RANGE } from '../../rules/classic/pattern/scalar.ts';
import { matchesScalar, type Scalar } from './scalar.ts';
import { always, asGuards, branch, type PatternOutcome, inTurn, passIf, skipped, type PatternState } from './state.ts';

/** Where in the policy a pattern is, and how to translate text with variables in it. */
export interface PatternPlace {
  readonly path: JsonPath;
  readonly text: (text: string) => TranslatedValue;
  /**
   * In a validate rule, this says whether a match here leads to a denial, as it does in a condition or in the old
   * object.
   */
  readonly matchDenies?: boolean | undefined;
}

const HOLDS_OPERATOR = '^[!<>]|[|&]';

type Kind = Anchor['kind'] | undefined;

const below = (place: PatternPlace, step: string | number): PatternPlace => ({ ...place, path: [...place.path, step] });

export function matchPattern(value: TranslatedValue, pattern: Json, place: PatternPlace): PatternState {
  return at(place.path, () => {
    const isLeaf = typeof pattern !== 'object' || pattern === null;
    const passesAbsent =
      isLeaf && !(typeof pattern === 'string' && hasVariables(pattern)) && compileScalar(pattern)(undefined);
    return guarded(value, pattern, passesAbsent ? 'pass' : 'fail', (present) => matchPresent(present, pattern, place));
  });
}

/** Tests that the value is present only if an absent value gives another result than an empty one. */
function guarded(
  value: TranslatedValue,
  pattern: Json,
  absent: PatternOutcome,
  match: (value: TranslatedValue) => PatternState,
): PatternState {
  if (isTrue(value.present)) return match(value);
  if (isFalse(value.present)) return always(absent);
  const isText = typeof pattern === 'string' && typeOf(value) === 'unknown';
  const empty = Array.isArray(pattern) ? [] : isObject(pattern) ? {} : isText ? '' : zeroOf(value);
  if (empty !== undefined && !misfits(value, pattern) && isTrue(match(constant(empty))[absent])) {
    return match(isObject(pattern) ? value : orElse(value, empty));
  }
  return branch(value.present, match(asPresent(value)), always(absent));
}

function misfits(value: TranslatedValue, pattern: Json): boolean {
  const type = typeOf(value);
  if (type === 'unknown' || typeof pattern !== 'object' || pattern === null) return false;
  return type !== (Array.isArray(pattern) ? 'array' : 'object');
}

function matchPresent(value: TranslatedValue, pattern: Json, place: PatternPlace): PatternState {
  if (misfits(value, pattern)) return always('fail');
  if (typeof pattern !== 'object' || pattern === null) return passIf(matchesEach(value, pattern, place));
  return Array.isArray(pattern)
    ? branch(hasShape(value, 'list'), matchList(value, pattern, place), always('fail'))
    : branch(hasShape(value, 'map'), matchMap(value, pattern, place), always('fail'));
}

/** Tests the shape of a value whose schema is not known. CEL would otherwise loop over a map as it does over a list. */
function hasShape(value: TranslatedValue, shape: 'list' | 'map'): Cel {
  return typeOf(value) === 'unknown' ? or(not(value.present), hasType(value.get, shape)) : TRUE;
}

function matchList(value: TranslatedValue, pattern: Json[], place: PatternPlace): PatternState {
  const [first] = pattern;
  if (first === undefined) return always('fail');
  if (Array.isArray(first)) refuse('a list of lists in a pattern', place.path);
  const items = itemsOf(value);
  const inner = below(place, 0);
  const item = isObject(first)
    ? matchPattern(items.item, first, inner)
    : at(inner.path, () => passIf(matchesOne(items.item, first, inner)));
  const fail = some(items, () => item.fail);
  const skips = skipped(item);
  const unmet = isFalse(skips)
    ? FALSE
    : and(
        some(items, () => TRUE),
        every(items, () => skips),
      );
  return { pass: and(not(fail), not(unmet)), fail, decisive: FALSE, unmet };
}

/** A leaf of a pattern is about each item of a list, and a value whose schema is not known may be one. */
function matchesEach(value: TranslatedValue, pattern: Scalar, place: PatternPlace): Cel {
  if (typeOf(value) !== 'unknown' || knownValue(value) !== undefined) return matchesLeaf(value, pattern, place);
  const over = choose(hasType(value.get, 'list'), value.get, list([value.get]));
  const each = local('item');
  const item = { ...value, get: each, either: undefined };
  return every({ loops: [{ local: each, over, where: TRUE }], item }, () => matchesOne(item, pattern, place));
}

/** A map, a list or null differs from every text, but does not match `!text`. */
function matchesOne(value: TranslatedValue, pattern: Scalar, place: PatternPlace): Cel {
  const matches = matchesLeaf(value, pattern, place);
  if (typeOf(value) !== 'unknown' || typeof pattern !== 'string') return matches;
  const failsNull = pattern.includes('!') && !compileScalar(pattern)(null);
  const isNull = failsNull ? binary(value.get, '==', literal(null)) : FALSE;
  return and(not(or(hasType(value.get, 'list'), hasType(value.get, 'map'), isNull)), matches);
}

function matchesLeaf(value: TranslatedValue, pattern: Scalar, place: PatternPlace): Cel {
  if (typeof pattern !== 'string') return matchesScalar(value, pattern);
  if (!hasVariables(pattern)) {
    const text = pattern.replaceAll('\\{{', '{{');
    return or(matchesScalar(value, text), place.matchDenies ? spellsPattern(value, text) : FALSE);
  }
  const [, operator = '', rest = ''] = /^(>=|<=|[<>!])?\s*(.*)$/s.exec(pattern) ?? [];
  if (/[|&]/.test(rest.replaceAll(/\{\{.*\}\}/gs, ''))) refuse('a variable among the alternatives of a pattern');
  return cases(place.text(rest), (wanted) => {
    const known = knownValue(wanted);
    if (known !== undefined && (known === null || typeof known !== 'object')) {
      return matchesScalar(value, operator ? `${operator}${known}` : known);
    }
    if (['array', 'object'].includes(typeOf(wanted))) refuse('a variable that stands for part of a pattern');
    const relation = operator === '' ? '==' : operator === '!' ? '!=' : (operator as '<');
    if (typeOf(value) === 'number' && typeOf(wanted) === 'number') return binary(value.get, relation, wanted.get);
    if (typeOf(value) === 'quantity' || /[<>]/.test(operator))
      return compareAsQuantities(asText(value), relation, asText(wanted));
    // The classic engine reads wildcards and operators in the variable's value. That is kept where it denies more.
    const isFree = typeOf(wanted) === 'string' && !wanted.isRestricted;
    const [text, other] = [asText(value), asText(wanted)];
    const same = wanted.holdsWildcards || (isFree && operator) ? matchesGlob(text, other) : binary(text, '==', other);
    if (operator) return not(same);
    return and(same, isFree && !wanted.holdsWildcards ? not(method(other, 'matches', literal(HOLDS_OPERATOR))) : TRUE);
  });
}

/** The classic engine lets a text match a pattern that it spells, such as `a | b`. That is kept where it denies more. */
function spellsPattern(value: TranslatedValue, pattern: string): Cel {
  const hasOperator = new RegExp(HOLDS_OPERATOR).test(pattern) || RANGE.test(pattern);
  const isFree = typeOf(value) === 'string' && !value.isRestricted;
  // `!a` differs from `a`, so it matches itself already.
  const isExclusion = /^![^|&]*$/.test(pattern);
  return isFree && hasOperator && !isExclusion && matchesItself(pattern)
    ? binary(value.get, '==', literal(pattern))
    : FALSE;
}

/** Visits the keys in the engine's order, because that order decides between a failure and an unmet condition. */
function matchMap(map: TranslatedValue, pattern: JsonObject, place: PatternPlace): PatternState {
  const nestsAnchors = (text: string): boolean => holdsAnchors(pattern[text] ?? null);
  const { guards, others } = orderFields(Object.keys(pattern), nestsAnchors, (text, key, kind) => {
    // A condition that is met makes the rest of the pattern apply, so a match there has the opposite effect.
    const isFlipped = place.matchDenies !== undefined && (kind === 'condition' || kind === 'global');
    const inner = { ...below(place, text), ...(isFlipped && { matchDenies: !place.matchDenies }) };
    return at(inner.path, () => matchKey(map, key, kind, pattern[text] ?? null, inner));
  });
  return inTurn([asGuards(guards), ...others]);
}

function matchKey(map: TranslatedValue, key: string, kind: Kind, wanted: Json, place: PatternPlace): PatternState {
  if (hasVariables(key)) return matchField(entry(map, place.text(key)), kind, wanted, place);
  if (!hasWildcard(key)) return matchField(field(map, key), kind, wanted, place);
  const all = keysOf(map);
  const keys = where(all, matchesWildcard(all.item.get, key));
  const { schema, shapes } = field({ ...map, get: all.item.get }, spellWildcard(key));
  const found = matchField({ get: select(map.get, all.item.get), present: TRUE, schema, shapes }, kind, wanted, place);
  const none = matchField(constant(null), kind, wanted, place);
  const exists = some(keys, () => TRUE);
  if (kind === 'condition' || kind === 'global') {
    return passIf(
      or(
        some(keys, () => found.pass),
        and(none.pass, not(exists)),
      ),
      'decisive',
    );
  }
  if (!isFalse(skipped(found))) refuse('a condition below a key with wildcards');
  return passIf(
    and(
      or(none.pass, exists),
      every(keys, () => found.pass),
    ),
  );
}

function matchField(value: TranslatedValue, kind: Kind, wanted: Json, place: PatternPlace): PatternState {
  const match = (present: TranslatedValue): PatternState => matchPresent(present, wanted, place);
  const decide = (present: TranslatedValue): PatternState => passIf(match(present).pass, 'decisive');
  switch (kind) {
    case 'negation':
      return passIf(not(value.present));
    case 'existence':
      return branch(value.present, passIf(hasEach(asPresent(value), wanted, place)), always('pass'));
    case 'equality':
      return guarded(value, wanted, 'pass', match);
    case 'global':
      return guarded(value, wanted, 'pass', decide);
    case 'condition':
      return guarded(value, wanted, 'decisive', decide);
    default:
      return wanted === '*' ? passIf(value.present) : matchPattern(value, wanted, place);
  }
}

function hasEach(value: TranslatedValue, wanted: Json, place: PatternPlace): Cel {
  if (!Array.isArray(wanted) || misfits(value, wanted)) return FALSE;
  return and(
    hasShape(value, 'list'),
    ...wanted.map((each, index) => some(itemsOf(value), (item) => matchPattern(item, each, below(place, index)).pass)),
  );
}
