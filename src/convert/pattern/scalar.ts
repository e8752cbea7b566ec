import {
  alternativesOf,
  type Comparison,
  compileScalar,
  parseNumber,
  RANGE,
  translateTerm,
} from '../../rules/classic/pattern/scalar.ts';
import { parseDuration } from '../../values/time/duration.ts';
import { isNumeric } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, not, or, TRUE } from '../cel/logic.ts';
import {
  compareAsDurations,
  compareAsQuantities,
  hasType,
  isDecimal,
  isDuration,
  isQuantity,
  matchesAnyWildcard,
} from '../cel/text.ts';
import { call, type Cel, literal, type BinaryOperator } from '../cel/tree.ts';
import { every, itemsOf } from '../value/sequence.ts';
import { addSamples, asText, knownValue, typeOf, type TranslatedValue } from '../value/value.ts';

export type Scalar = null | boolean | number | bigint | string;

const OPERATORS: Readonly<Record<Comparison, BinaryOperator>> = {
  '': '==',
  '!': '!=',
  '<': '<',
  '<=': '<=',
  '>': '>',
  '>=': '>=',
};

/** Whether a value that is present matches a leaf of a pattern. */
export function matchesScalar(value: TranslatedValue, pattern: Scalar): Cel {
  const holds = compileScalar(pattern);
  const known = knownValue(value);
  if (known !== undefined) return literal(Array.isArray(known) ? known.every(holds) : holds(known));
  const type = typeOf(value);
  if (type === 'array') return every(itemsOf(value), (item) => matchesScalar(item, pattern));
  if (type === 'object') return FALSE;
  if (type === 'boolean') return oneOf(value, [true, false], holds);
  if (pattern === null)
    return binary(value.get, 'in', literal(type === 'string' ? [''] : type === 'number' ? [0] : ['', 0, false]));
  if (typeof pattern !== 'string') addSamples(value, [pattern]);
  if (typeof pattern === 'boolean') return type === 'unknown' ? binary(value.get, '==', literal(pattern)) : FALSE;
  if (isNumeric(pattern)) return equalsNumber(value, pattern);
  const alternatives = alternativesOf(pattern);
  const isPlain = (terms: string[]): boolean =>
    terms.length === 1 && !/^[<>!]./.test(terms.join('')) && !isMeasure(terms.join(''));
  const plain = alternatives.filter(isPlain).flat();
  const matchesTerm = (term: string): Cel => translateTerm(term, (...test) => compare(value, ...test), and, or);
  addSamples(value, plain);
  return or(
    matchesTexts(value, plain),
    ...alternatives.filter((terms) => !isPlain(terms)).map((terms) => and(...terms.map(matchesTerm))),
  );
}

/** Builds the test for a value with few possibilities by trying each of them. */
export function oneOf<T extends Scalar>(
  value: TranslatedValue,
  choices: readonly T[],
  holds: (choice: T) => boolean,
): Cel {
  const [accepted, rejected] = [choices.filter((each) => holds(each)), choices.filter((each) => !holds(each))];
  if (rejected.length === 0) return TRUE;
  if (typeof accepted[0] === 'boolean' && value.get.op !== 'select' && !isDefaulted(value.get)) {
    return accepted[0] ? value.get : not(value.get);
  }
  if (rejected.length === 1 && accepted.length > 1) return not(binary(value.get, 'in', literal(rejected)));
  return binary(value.get, 'in', literal(accepted));
}

function isDefaulted(cel: Cel): boolean {
  return cel.op === 'call' && cel.name === 'orValue';
}

function isMeasure(term: string): boolean {
  return RANGE.test(term) || parseDuration(term) !== undefined || parseQuantity(term) !== undefined;
}

function equalsNumber(value: TranslatedValue, number: number | bigint): Cel {
  const type = typeOf(value);
  const same = binary(value.get, '==', literal(number));
  if (type === 'number') return same;
  const asWritten = and(isDecimal(value.get), binary(call('double', value.get), '==', call('double', literal(number))));
  return type === 'string' ? asWritten : choose(hasType(value.get, 'string'), asWritten, same);
}

function matchesTexts(value: TranslatedValue, patterns: readonly string[]): Cel {
  const type = typeOf(value);
  if (type === 'string') return matchesAnyWildcard(value.get, patterns);
  const isAnyText = (pattern: string): boolean => /^(?:\*+|\*+\?\**|\?\*+)$/.test(pattern);
  if ((type === 'number' || type === 'quantity') && patterns.some(isAnyText)) return TRUE;
  // Only a text can spell these, so there is nothing to convert.
  const onlyText = (pattern: string): boolean =>
    !hasWildcard(pattern) && !/^(?:true|false)$/.test(pattern) && parseNumber(pattern) === undefined;
  if (type === 'number')
    return matchesAnyWildcard(
      asText(value),
      patterns.filter((pattern) => !onlyText(pattern)),
    );
  return matchesAnyWildcard(patterns.every(onlyText) ? value.get : asText(value), patterns);
}

/** Compares as durations if both sides are durations, or else as quantities, or else as texts. */
function compare(value: TranslatedValue, comparison: Comparison, operand: string): Cel {
  addSamples(value, [operand]);
  const [type, operator, text] = [typeOf(value), OPERATORS[comparison], asText(value)];
  const [duration, quantity] = [parseDuration(operand), parseQuantity(operand)];
  if (duration === undefined && !quantity) {
    const matches = matchesTexts(value, [operand]);
    return comparison === '' ? matches : comparison === '!' ? not(matches) : FALSE;
  }
  if (type === 'number' && /^-?\d{1,15}$/.test(operand)) return binary(value.get, operator, literal(Number(operand)));
  const asQuantities = compareAsQuantities(text, operator, literal(operand));
  if (quantity && (type === 'quantity' || type === 'number')) return asQuantities;
  const neither = literal(comparison === '!');
  const otherwise = quantity ? choose(isQuantity(text), asQuantities, neither) : neither;
  if (duration === undefined) return otherwise;
  return choose(isDuration(text), compareAsDurations(text, operator, literal(operand)), otherwise);
}
