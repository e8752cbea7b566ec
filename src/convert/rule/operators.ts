// Translates Equals and the ordering operators, for a key and a value that are both present.
import { parseNumber } from '../../rules/classic/pattern/scalar.ts';
import { parseDuration } from '../../values/time/duration.ts';
import { isNumeric } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { parseVersion } from '../../values/semver.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, not, TRUE } from '../cel/logic.ts';
import {
  compareAsDurations,
  compareAsQuantities,
  isDecimal,
  isDuration,
  isQuantity,
  matchesGlob,
  matchesWildcard,
} from '../cel/text.ts';
import { call, type Cel, literal, method, type BinaryOperator } from '../cel/tree.ts';
import { asDouble } from '../query/numbers.ts';
import { some } from '../value/sequence.ts';
import { addSamples, asText, knownValue, typeOf, type TranslatedValue } from '../value/value.ts';

const FLIPPED: Partial<Record<BinaryOperator, BinaryOperator>> = { '<': '>', '>': '<', '<=': '>=', '>=': '<=' };

/** A length that is only compared with zero asks whether there is an item. */
export function compareCounted(
  { counts }: TranslatedValue,
  operator: BinaryOperator,
  other: TranslatedValue,
): Cel | undefined {
  const comparison = `${operator} ${String(knownValue(other))}`;
  if (counts && ['> 0', '>= 1', '!= 0'].includes(comparison)) return some(counts, () => TRUE);
  return counts && ['== 0', '< 1', '<= 0'].includes(comparison) ? not(some(counts, () => TRUE)) : undefined;
}

export function areEqual(key: TranslatedValue, value: TranslatedValue): Cel {
  const [known, type] = [knownValue(value), typeOf(key)];
  if (known === null) return FALSE;
  if (known === undefined) return areEqualUnknown(key, value);
  if (typeof known !== 'string') {
    if (!['unknown', 'scalar', 'quantity', typeOf(value)].includes(type)) return FALSE;
    if (key.schema?.type === 'number' && isNumeric(known)) return order(key, '==', Number(known));
    return compareCounted(key, '==', value) ?? binary(key.get, '==', value.get);
  }
  if (type === 'number') {
    const number = parseNumber(known);
    return number === undefined ? FALSE : order(key, '==', number);
  }
  if (type === 'array' || type === 'object' || type === 'boolean') return FALSE;
  const text = asText(key);
  const asQuantities = parseQuantity(known) && and(isQuantity(text), compareAsQuantities(text, '==', value.get));
  if (known !== '0' && parseDuration(known) !== undefined) {
    return choose(isDuration(text), compareAsDurations(text, '==', value.get), asQuantities ?? FALSE);
  }
  if (asQuantities) return asQuantities;
  if (!hasWildcard(known)) return binary(key.get, '==', value.get);
  // A key that spells a quantity is compared as one, and so matches no wildcard. Only CEL takes a bare `Mi` for one.
  const spellsQuantity = and(isQuantity(text), method(text, 'matches', literal('^[+-]?[.]?[0-9]')));
  return and(matchesWildcard(text, known), /^[*?\d.+\-eEkKMGTPimnu]+$/.test(known) ? not(spellsQuantity) : TRUE);
}

function areEqualUnknown(key: TranslatedValue, value: TranslatedValue): Cel {
  const [ours, theirs] = [typeOf(key), typeOf(value)];
  if (ours === 'quantity' && theirs === 'quantity') return compareAsQuantities(asText(key), '==', asText(value));
  if (ours === 'number' && theirs !== 'number') return binary(asText(key), '==', asText(value));
  if (ours === 'string' && theirs === 'string' && value.holdsWildcards) return matchesGlob(key.get, value.get);
  return binary(ours === theirs ? key.get : call('dyn', key.get), '==', value.get);
}

export function areOrdered(key: TranslatedValue, operator: BinaryOperator, value: TranslatedValue): Cel {
  const known = knownValue(value);
  if (known === undefined && knownValue(key) !== undefined)
    return areOrdered(value, FLIPPED[operator] ?? operator, key);
  if ([key, value].some((each) => ['array', 'object', 'boolean'].includes(typeOf(each))) || known === null)
    return FALSE;
  if (known === undefined) return areOrderedUnknown(key, operator, value);
  const number = isNumeric(known) ? Number(known) : parseNumber(String(known));
  const type = typeOf(key);
  if (number !== undefined && (type === 'number' || type === 'unknown')) return order(key, operator, number);
  const text = asText(key);
  const span = isNumeric(known) ? `${Math.trunc(Number(known))}s` : String(known);
  const isSpan = known !== '0' && parseDuration(span) !== undefined;
  if (key.span && isSpan) {
    // The timestamps are compared, because a duration of more than 292 years overflows.
    const { from, to } = key.span;
    const bound = parseDuration(span) === 0n ? to : binary(to, '-', call('duration', literal(span)));
    return binary(from, FLIPPED[operator] ?? operator, bound);
  }
  if (type === 'number')
    return isSpan
      ? binary(
          call('duration', literal(span)),
          FLIPPED[operator] ?? operator,
          call('duration', binary(text, '+', literal('s'))),
        )
      : FALSE;
  let otherwise = FALSE;
  if (isNumeric(known)) otherwise = and(isDecimal(text), binary(call('double', text), operator, value.get));
  else if (parseQuantity(span)) otherwise = and(isQuantity(text), compareAsQuantities(text, operator, value.get));
  else if (parseVersion(span))
    otherwise = and(
      call('isSemver', text),
      binary(method(call('semver', text), 'compareTo', call('semver', value.get)), operator, literal(0)),
    );
  if (!isSpan) return otherwise;
  const hasUnit = and(isDuration(text), binary(text, '!=', literal('0')));
  return choose(hasUnit, compareAsDurations(text, operator, literal(span)), otherwise);
}

function order(key: TranslatedValue, operator: BinaryOperator, number: number): Cel {
  addSamples(key, [number]);
  const other = { get: literal(number), present: TRUE };
  const isPlain = key.schema?.type === 'integer' && Number.isInteger(number);
  if (isPlain) return compareCounted(key, operator, other) ?? binary(key.get, operator, other.get);
  return binary(asDouble(key), operator, Number.isInteger(number) ? call('double', other.get) : other.get);
}

function areOrderedUnknown(key: TranslatedValue, operator: BinaryOperator, value: TranslatedValue): Cel {
  const types = [typeOf(key), typeOf(value)];
  if (types.every((type) => type === 'number')) return binary(key.get, operator, value.get);
  if (types.includes('number')) {
    const loose = [key, value].filter((each) => typeOf(each) !== 'number');
    for (const each of loose) addSamples(each, [2]);
    return and(...loose.map((each) => isDecimal(asText(each))), binary(asDouble(key), operator, asDouble(value)));
  }
  const [left, right] = [asText(key), asText(value)];
  for (const each of [key, value]) addSamples(each, ['2Gi']);
  const asQuantities = compareAsQuantities(left, operator, right);
  if (types.every((type) => type === 'quantity')) return asQuantities;
  const otherwise = and(isQuantity(left), isQuantity(right), asQuantities);
  return choose(and(isDuration(left), isDuration(right)), compareAsDurations(left, operator, right), otherwise);
}
