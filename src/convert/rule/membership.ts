// Translates AnyIn, AllIn and their negations, for a key and a value that are both present.
import { isRange } from '../../rules/classic/pattern/scalar.ts';
import { formatGoValue } from '../../values/text/go-format.ts';
import { listIn } from '../../rules/classic/conditions/membership.ts';
import { compileWildcards, hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, macro, not, or } from '../cel/logic.ts';
import { hasType, matchesAnyWildcard, matchesGlob } from '../cel/text.ts';
import { call, type Cel, literal, type Local, local, method } from '../cel/tree.ts';
import { matchesScalar, oneOf } from '../pattern/scalar.ts';
import { asList, every, itemsOf, some } from '../value/sequence.ts';
import {
  STRING,
  addSamples,
  asText,
  computed,
  constant,
  knownValue,
  typeOf,
  type TranslatedValue,
} from '../value/value.ts';

/** Says how to read a list or a wildcard that comes from the request. */
export interface MembershipOptions {
  /** Whether the target can read a list that is kept as JSON text. */
  readonly readsJson: boolean;
  /** Marks a value as one that may hold wildcards, where that must be allowed for. */
  widen(side: TranslatedValue): TranslatedValue;
}

export function membership(
  given: TranslatedValue,
  quantifier: 'some' | 'every',
  wanted: boolean,
  value: TranslatedValue,
  options: MembershipOptions,
): Cel {
  const key = given.unordered ?? given;
  const [known, members] = [knownValue(key), knownValue(value)];
  if (members === null || typeOf(value) === 'object' || typeOf(key) === 'object') return FALSE;
  const isList = typeOf(key) === 'array';
  if (['number', 'boolean'].includes(typeOf(value)) && !(isList && quantifier === 'some')) return FALSE;
  const test = (item: TranslatedValue): Cel => {
    const found = isMember(options.widen(item), value.unordered ?? value, isList, options);
    return wanted ? found : not(found);
  };
  if (Array.isArray(known)) return (quantifier === 'some' ? or : and)(...known.map((item) => test(constant(item))));
  if (!isList && (typeOf(key) !== 'unknown' || known !== undefined)) return test(key);
  return (quantifier === 'some' ? some : every)(itemsOf(asList(key)), test);
}

function isMember(item: TranslatedValue, value: TranslatedValue, inList: boolean, options: MembershipOptions): Cel {
  const known = knownValue(value);
  if (typeof known === 'string' && isRange(known)) return matchesScalar(item, known);
  const inText = typeof known === 'string' && !inList ? listIn(known) : undefined;
  // For a key that is no list, the items of a list that is kept as text hold no wildcards.
  if (inText) return binary(asText(item), 'in', literal(inText));
  if (known !== undefined) {
    const members = Array.isArray(known)
      ? known.map(formatGoValue)
      : (listIn(formatGoValue(known)) ?? [formatGoValue(known)]);
    return isListed(item, members, inList || Array.isArray(known));
  }
  // A list within a list is compared as its text, which no item has.
  const parts = value.parts?.filter((part) => typeOf(part) !== 'array');
  const inItems = (list: TranslatedValue): Cel => some(itemsOf(list), (member) => isLike(item, options.widen(member)));
  if (parts) return or(...parts.map((part) => isLike(item, options.widen(part))));
  if (typeOf(value) === 'string') return isInText(item, value, inList, options);
  if (typeOf(value) !== 'unknown') return inItems(asList(value));
  const text = { ...value, get: asText(value), schema: STRING, optional: undefined };
  return choose(hasType(value.get, 'list'), inItems(value), isInText(item, text, inList, options));
}

function isInText(
  item: TranslatedValue,
  text: TranslatedValue,
  inList: boolean,
  { readsJson, widen }: MembershipOptions,
): Cel {
  // Against one text, a key that is no list is never a pattern itself.
  const pattern = widen(text);
  const whole = inList
    ? isLike(item, pattern)
    : pattern.holdsWildcards
      ? matchesGlob(asText(item), text.get)
      : binary(asText(item), '==', text.get);
  if (knownValue(item) !== undefined) addSamples(text, [knownValue(item) ?? null]);
  if (text.isRestricted || !readsJson) return whole;
  // A ConfigMap or an annotation keeps a list as JSON.
  text.shapes?.forEach((shape) => shape.add([text.holdsWildcards ? '["a", "b*"]' : '["a", "b"]']));
  const member = { ...computed(local('item'), STRING), holdsWildcards: pattern.holdsWildcards };
  const isFound = inList ? isLike(item, member) : binary(asText(item), '==', member.get);
  const listed = macro(call('json.unmarshal', text.get), 'exists', member.get as Local, isFound);
  return choose(method(text.get, 'startsWith', literal('[')), listed, whole);
}

function isListed(item: TranslatedValue, members: readonly string[], eitherSide: boolean): Cel {
  const type = typeOf(item);
  if (type === 'array' || type === 'object') return FALSE;
  if (type === 'boolean') return oneOf(item, [true, false], (choice) => compileWildcards(members)(String(choice)));
  if (item.schema?.type === 'integer' && !members.some(hasWildcard)) {
    const numbers = members.filter((member) => /^(?:0|-?[1-9]\d{0,14})$/.test(member)).map(Number);
    addSamples(item, numbers);
    return binary(item.get, 'in', literal(numbers));
  }
  addSamples(item, members);
  const text = asText(item);
  if (!item.holdsWildcards || !eitherSide) return matchesAnyWildcard(text, members);
  if (!item.isWidened) item.shapes?.forEach((shape) => shape.add(['*']));
  const [only, member] = [members.length === 1 ? members[0] : undefined, local('name')];
  const covered =
    only === undefined
      ? macro(literal([...members]), 'exists', member, matchesGlob(member, text))
      : matchesGlob(literal(only), text);
  return or(matchesAnyWildcard(text, members.filter(hasWildcard)), covered);
}

/** A wildcard on either side matches, where that side is one in which people write them. */
function isLike(item: TranslatedValue, member: TranslatedValue): Cel {
  const [ours, theirs] = [knownValue(item), knownValue(member)];
  if (theirs !== undefined) return isListed(item, [formatGoValue(theirs)], true);
  if (ours !== undefined) return isListed(member, [formatGoValue(ours)], true);
  if ([item, member].some((each) => ['array', 'object'].includes(typeOf(each)))) return FALSE;
  const [left, right] = [asText(item), asText(member)];
  if (!item.holdsWildcards && !member.holdsWildcards) return binary(left, '==', right);
  return or(
    member.holdsWildcards ? matchesGlob(left, right) : FALSE,
    item.holdsWildcards ? matchesGlob(right, left) : FALSE,
  );
}
