// These errors reach denials and reports, so they are worded as cel-go words them.
import { typeNameOf, type Value } from '../values/value.ts';

const NUMBERS = ['int', 'uint', 'double'];
const ORDERED = [...NUMBERS, 'bytes', 'bool'];

/** For a first operand of these types, cel-go's error does not name the operator. */
const RECEIVERS = ['string', 'google.protobuf.Duration', 'google.protobuf.Timestamp'];

/** The other types that have each operator. */
const FIRST_OPERANDS = new Map([
  ['_+_', [...NUMBERS, 'bytes', 'list']],
  ['_-_', NUMBERS],
  ['_*_', NUMBERS],
  ['_/_', NUMBERS],
  ['_%_', ['int', 'uint']],
  ['-_', ['bool']],
  ['_<_', ORDERED],
  ['_<=_', ORDERED],
  ['_>_', ORDERED],
  ['_>=_', ORDERED],
  ['size', []],
]);
const NEVER_NAMED = new Set(['@in', 'contains', 'startsWith', 'endsWith', 'matches']);

export function noOverloadMessage(name: string, args: readonly Value[]): string {
  const types = args.map(typeNameOf);
  const operands = FIRST_OPERANDS.get(name);
  if (NEVER_NAMED.has(name)) return 'no such overload';
  if (!operands) return `no such overload: ${name}(${types.join(', ')})`;
  return [...RECEIVERS, ...operands].includes(types[0] ?? '') ? 'no such overload' : `no such overload: ${name}`;
}

export function notIterableMessage(range: Value): string {
  const name = typeNameOf(range).replace('_type', '');
  return `got '${name === 'optional' ? '*' : ''}types.${name.charAt(0).toUpperCase()}${name.slice(1)}', expected iterable type`;
}
