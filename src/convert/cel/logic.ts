// Builders of conditions that simplify as they go: they fold constants, and drop repeats and double negations.
import { deepEqual } from '../../values/json.ts';
import {
  call,
  type Cel,
  checkSize,
  constantOf,
  freeLocals,
  isSame,
  literal,
  type Local,
  type MacroName,
  type BinaryOperator,
} from './tree.ts';

export const TRUE = literal(true);
export const FALSE = literal(false);

const OPPOSITES: Partial<Record<BinaryOperator, BinaryOperator>> = {
  '==': '!=',
  '!=': '==',
  '<': '>=',
  '>=': '<',
  '>': '<=',
  '<=': '>',
};

export const isTrue = (cel: Cel): boolean => constantOf(cel) === true;
export const isFalse = (cel: Cel): boolean => constantOf(cel) === false;
export const and = (...operands: Cel[]): Cel => join('&&', operands);
export const or = (...operands: Cel[]): Cel => join('||', operands);

export function conjunctsOf(cel: Cel): readonly Cel[] {
  return cel.op === '&&' ? cel.operands : isTrue(cel) ? [] : [cel];
}

function join(op: '&&' | '||', given: readonly Cel[]): Cel {
  const neutral = op === '&&';
  const kept: Cel[] = [];
  for (const operand of given.flatMap((each) => (each.op === op ? each.operands : [each]))) {
    for (const rest of partsOf(op, withoutSettled(operand, kept, op))) {
      if (constantOf(rest) === !neutral || kept.some((earlier) => isSame(earlier, not(rest)))) return literal(!neutral);
      if (constantOf(rest) !== neutral && !kept.some((earlier) => isSame(earlier, rest))) kept.push(rest);
    }
  }
  const result: Cel = kept.length > 1 ? { op, operands: kept } : (kept[0] ?? literal(neutral));
  checkSize(result);
  return result;
}

function partsOf(op: '&&' | '||', cel: Cel): readonly Cel[] {
  return cel.op === op ? cel.operands : [cel];
}

/** `a && (!a || b)` is `a && b`, and `a && (a || b)` is `a`. */
function withoutSettled(operand: Cel, earlier: readonly Cel[], op: '&&' | '||'): Cel {
  if (operand.op !== '&&' && operand.op !== '||') return operand;
  if (operand.operands.some((part) => earlier.some((each) => isSame(each, part)))) return literal(op === '&&');
  const open = operand.operands.filter((part) => !earlier.some((each) => isSame(each, not(part))));
  return open.length === operand.operands.length ? operand : join(operand.op, open);
}

const negations = new WeakMap<Cel, Cel>();

export function not(cel: Cel): Cel {
  const negation = negations.get(cel) ?? negate(cel);
  negations.set(cel, negation);
  return negation;
}

function negate(cel: Cel): Cel {
  if (cel.op === 'literal') return literal(!cel.value);
  if (cel.op === '!') return cel.operand;
  if (cel.op === '&&' || cel.op === '||') return { op: cel.op === '&&' ? '||' : '&&', operands: cel.operands.map(not) };
  if (cel.op === '?:') return { ...cel, yes: not(cel.yes), no: not(cel.no) };
  if (cel.op === 'macro') return { ...cel, name: cel.name === 'all' ? 'exists' : 'all', body: not(cel.body) };
  if (cel.op !== 'binary') return { op: '!', operand: cel };
  const [operator, right] = [OPPOSITES[cel.operator], constantOf(cel.right)];
  if (cel.operator === '>' && right === 0 && isSize(cel.left)) return { ...cel, operator: '==' };
  if (cel.operator === '==' && right === 0 && isSize(cel.left)) return { ...cel, operator: '>' };
  return operator ? { ...cel, operator } : { op: '!', operand: cel };
}

function isSize(cel: Cel): boolean {
  return cel.op === 'call' && cel.name === 'size';
}

export function choose(test: Cel, yes: Cel, no: Cel): Cel {
  if (test.op === 'literal') return test.value ? yes : no;
  if (isSame(yes, no)) return yes;
  if (typeof constantOf(yes) === 'boolean' && isTest(no)) return isTrue(yes) ? or(test, no) : and(not(test), no);
  if (typeof constantOf(no) === 'boolean' && isTest(yes)) return isTrue(no) ? or(not(test), yes) : and(test, yes);
  return test.op === '!' ? { op: '?:', test: test.operand, yes: no, no: yes } : { op: '?:', test, yes, no };
}

function isTest(cel: Cel): boolean {
  if (cel.op === '?:') return isTest(cel.yes) && isTest(cel.no);
  if (cel.op === 'call') return cel.name !== 'dyn';
  return cel.op === 'literal' ? typeof cel.value === 'boolean' : cel.op !== 'select' && cel.op !== 'map';
}

export function binary(left: Cel, operator: BinaryOperator, right: Cel): Cel {
  const [first, second] = [constantOf(left), constantOf(right)];
  if (operator === 'in' && Array.isArray(second) && second.length < 2) {
    return second[0] === undefined ? FALSE : binary(left, '==', literal(second[0]));
  }
  if ((operator === '==' || operator === '!=') && first !== undefined) {
    if (second !== undefined) return literal(deepEqual(first, second) === (operator === '=='));
    return binary(right, operator, left);
  }
  return { op: 'binary', operator, left, right };
}

export function macro(target: Cel, name: MacroName, local: Local, body: Cel): Cel {
  const isEmpty = deepEqual(constantOf(target), []) || deepEqual(constantOf(target), {});
  if (name === 'all') return not(macro(target, 'exists', local, not(body)));
  if (name !== 'exists') {
    if (isEmpty || (name === 'filter' && isFalse(body))) return literal([]);
    return name === 'map' && body === local && local.hint !== 'key'
      ? target
      : { op: 'macro', target, name, local, body };
  }
  if (isEmpty || isFalse(body)) return FALSE;
  if (isTrue(body)) return binary(call('size', target), '>', literal(0));
  if (body.op === 'binary' && body.operator === '==') {
    const other = body.left === local ? body.right : body.right === local ? body.left : undefined;
    if (other && !freeLocals(other).includes(local)) return binary(other, 'in', target);
  }
  return { op: 'macro', target, name, local, body };
}
