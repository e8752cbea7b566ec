import { expect, test } from 'vitest';
import { findOperator } from '../../src/rules/classic/conditions/operators.ts';
import { compiled, outcomes, pod, policy, run } from './harness.ts';

test.each([
  ['nginx:1', 'Equals', 'nginx:*', true],
  ['1Gi', 'Equals', '1024Mi', true],
  ['1h', 'Equals', 3600, true],
  [3, 'Equals', '3', true],
  ['3', 'Equals', 3, false],
  [true, 'Equals', 'true', false],
  [{ a: [1] }, 'Equals', { a: [1] }, true],
  [null, 'NotEquals', 'a', false],
  ['5', 'notequals', '', true],
  ['a', 'AnyIn', ['b', 'a*'], true],
  [['a', 'b'], 'AnyIn', '["b"]', true],
  [[1, 20], 'AllIn', '1-10', false],
  [[1, 20], 'AnyNotIn', '1-10', true],
  [[], 'AllIn', ['a'], true],
  [[], 'AnyNotIn', ['a'], false],
  [['a', 'b'], 'AllNotIn', ['b'], false],
  ['a', 'AnyNotIn', 'b', true],
  ['a', 'AnyNotIn', null, false],
  [['a', 'b'], 'In', ['a', 'b', 'c'], true],
  [['a', 'd'], 'NotIn', ['a', 'b'], true],
  ['200Mi', 'LessThan', '1Gi', true],
  ['90m', 'GreaterThan', '1h', true],
  ['10', 'GreaterThan', 9, true],
  ['1.10.0', 'GreaterThanOrEquals', '1.9.3', true],
  ['a', 'LessThan', 'b', false],
  ['2m', 'DurationGreaterThan', 100, true],
])('%j %s %j is %s', (key, operator, value, wanted) => {
  expect(findOperator(operator)(value)(key)).toBe(wanted);
});

test('the messages of the conditions that decided are added', () => {
  const is = (key, message) => ({ key, operator: 'Equals', value: 1, message });
  const deny = { conditions: { any: [is(2, 'no'), is(1, 'first')], all: [is(1, '{{ request.name }}')] } };
  expect(outcomes(run(policy({ validate: { message: 'Denied', deny } }), pod()))[0].message).toBe('Denied; first; web');
});

test('an unknown operator rejects the policy', () => {
  const preconditions = { all: [{ key: 1, operator: 'Equls', value: 1 }] };
  expect(() => compiled(policy({ preconditions, validate: { deny: {} } }))).toThrow('"Equls" is not an operator');
});
