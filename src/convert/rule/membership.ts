// AnyIn and its kin, for a key and a value that are both present.
import { isRange } from '../../rules/classic/pattern/scalar.ts';
import { formatGoValue } from '../../values/text/go-format.ts';
import { listIn } from '../../rules/classic/conditions/membership.ts';
import { compileWildcards, hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, macro, not, or } from '../cel/logic.ts';
import { matchesAnyWildcard, matchesGlob } from '../cel/text.ts';
import { call, type Cel, literal, local, method } from '../cel/tree.ts';
import { matchesScalar, oneOf } from '../pattern/scalar.ts';
import { asList, every, itemsOf, some } from '../value/sequence.ts';
import { STRING, addSamples, asText, computed, constant, knownValue, typeOf, type Value } from '../value/value.ts';

export function membership(given: Value, quantifier: 'some' | 'every', wanted: boolean, value: Value): Cel {
  const key = given.unordered ?? given;
  const [known, members] = [knownValue(key), knownValue(value)];
  if (members === null || typeOf(value) === 'object' || typeOf(key) === 'object') return FALSE;
  const isList = typeOf(key) === 'array';
  if (['number', 'boolean'].includes(typeOf(value)) && !(isList && quantifier === 'some')) return FALSE;
  const test = (item: Value): Cel => {
    const found = isMember(item, value.unordered ?? value, isList);
    return wanted ? found : not(found);
  };
  if (Array.isArray(known)) return (quantifier === 'some' ? or : and)(...known.map((item) => test(constant(item))));
  if (!isList && (typeOf(key) !== 'unknown' || known !== undefined)) return test(key);
  return (quantifier === 'some' ? some : every)(itemsOf(asList(key)), test);
}

function isMember(item: Value, value: Value, inList: boolean): Cel {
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
  if (parts) return or(...parts.map((part) => isLike(item, part)));
  if (typeOf(value) !== 'string') return some(itemsOf(asList(value)), (member) => isLike(item, member));
  if (!value.wild) return isLike(item, value);
  // A ConfigMap keeps a list as JSON.
  value.shapes?.forEach((shape) => shape.add(['["a", "b*"]']));
  const member = local('item');
  const listed = macro(
    call('json.unmarshal', value.get),
    'exists',
    member,
    isLike(item, { ...computed(member, STRING), wild: inList }),
  );
  return choose(method(value.get, 'startsWith', literal('[')), listed, isLike(item, value));
}

function isListed(item: Value, members: readonly string[], eitherSide: boolean): Cel {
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
  if (!item.wild || !eitherSide) return matchesAnyWildcard(text, members);
  item.shapes?.forEach((shape) => shape.add(['*']));
  const [only, member] = [members.length === 1 ? members[0] : undefined, local('name')];
  const covered =
    only === undefined
      ? macro(literal([...members]), 'exists', member, matchesGlob(member, text))
      : matchesGlob(literal(only), text);
  return or(matchesAnyWildcard(text, members.filter(hasWildcard)), covered);
}

/** A wildcard on either side matches, where that side is one in which people write them. */
function isLike(item: Value, member: Value): Cel {
  const [ours, theirs] = [knownValue(item), knownValue(member)];
  if (theirs !== undefined) return isListed(item, [formatGoValue(theirs)], true);
  if (ours !== undefined) return isListed(member, [formatGoValue(ours)], true);
  if ([item, member].some((each) => ['array', 'object'].includes(typeOf(each)))) return FALSE;
  const [left, right] = [asText(item), asText(member)];
  if (!item.wild && !member.wild) return binary(left, '==', right);
  return or(member.wild ? matchesGlob(left, right) : FALSE, item.wild ? matchesGlob(right, left) : FALSE);
}
