import { isTruthy } from '../../jmespath/semantics.ts';
import { deepEqual, type Json } from '../../values/json.ts';
import { and, binary, choose, isFalse, isTrue, not, TRUE } from '../cel/logic.ts';
import { call, type Cel, isSame, literal } from '../cel/tree.ts';
import { some } from './sequence.ts';
import { constant, knownValue, NULL, orElse, asPresent, typeOf, type TranslatedValue, zeroOf } from './value.ts';

const EMPTY: Json[] = ['', [], {}];

/** Whether JMESPath takes the value as true. */
export function truthy(value: TranslatedValue): Cel {
  const known = knownValue(value);
  if (known !== undefined) return literal(isTruthy(known));
  if (value.choices?.every(isTruthy)) return value.present;
  if (value.sequence) return some(value.sequence, () => TRUE);
  switch (typeOf(value)) {
    case 'boolean':
      return orElse(value, false).get;
    case 'string':
    case 'scalar':
      return binary(orElse(value, '').get, '!=', literal(''));
    case 'array':
      return binary(call('size', orElse(value, []).get), '>', literal(0));
    case 'object':
      return binary(call('size', orElse(value, {}).get), '>', literal(0));
    case 'unknown':
      return not(binary(orElse(value, false).get, 'in', literal([false, null, ...EMPTY])));
    default:
      return value.present;
  }
}

/** Translates JMESPath's `left || right`. */
export function either(given: TranslatedValue, right: TranslatedValue): TranslatedValue {
  const fallback = knownValue(right);
  // Without a schema, a field is taken to be of the same sort as the collection that stands in for it.
  const left =
    typeOf(given) === 'unknown' && fallback && typeof fallback === 'object'
      ? { ...given, schema: right.schema }
      : given;
  const test = truthy(left);
  if (isTrue(test)) return left;
  if (isFalse(test)) return right;
  const type = typeOf(left);
  const isAlike = type === typeOf(right);
  const isPlain =
    isSame(test, left.present) || deepEqual(fallback, zeroOf(left)) || (type === 'unknown' && fallback === '');
  if (fallback !== undefined && fallback !== null && isPlain) {
    const value = orElse(left, fallback);
    const stillFits = isAlike || type === 'unknown' || type === 'scalar' || (type === 'quantity' && fallback !== '');
    if (stillFits) return value;
    return { ...value, schema: { 'x-kubernetes-int-or-string': true }, either: [left, right] };
  }
  const loosen = (value: TranslatedValue): Cel => (isAlike ? value.get : call('dyn', value.get));
  const { shapes, holdsWildcards, hint } = left;
  const get = choose(
    test,
    loosen(left),
    loosen(right.nullable || fallback !== undefined ? right : orElse(right, null)),
  );
  const present = not(and(not(test), not(right.present)));
  return {
    get,
    present,
    nullable: true,
    schema: isAlike ? left.schema : undefined,
    either: [left, right],
    shapes,
    holdsWildcards,
    isRestricted: left.isRestricted && (right.isRestricted || fallback !== undefined),
    hint,
  };
}

/** Applies a test to each thing that the value may turn out to be, so that the test sees one type and no absence. */
export function cases(value: TranslatedValue, test: (value: TranslatedValue) => Cel): Cel {
  if (!value.either && isTrue(value.present)) return test(value);
  const [main, other] = value.either ?? [value, NULL];
  if (isFalse(main.present)) return test(NULL);
  const otherwise = value.either ? cases(other, test) : test(NULL);
  const zero = zeroOf(main);
  if (zero !== undefined && !main.either && isSame(test(constant(zero)), otherwise)) return test(orElse(main, zero));
  return choose(value.either ? truthy(main) : main.present, cases(asPresent(main), test), otherwise);
}

/** Simplifies `x || ''` to `x` with an empty default, for functions that treat every empty value alike. */
export function withoutEmptyDefault(value: TranslatedValue): TranslatedValue {
  const [left, right] = value.either ?? [];
  const zero = left && zeroOf(left);
  const isEmpty = right && EMPTY.some((empty) => deepEqual(empty, knownValue(right)));
  return left && isEmpty && zero !== undefined ? orElse(left, zero) : value;
}
