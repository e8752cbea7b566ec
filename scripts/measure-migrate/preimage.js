import { isDeepStrictEqual } from 'node:util';
import { compileJmesPath, overlay, parseQuantity, quantityToNumber } from './product.js';

/** Something of which a JMESPath query gives `wanted`. It is a guess, which `gives` checks. */
export function preimage(query, wanted) {
  return inputOf(compileJmesPath(query).ast, wanted);
}

export function gives(query, input, wanted) {
  return isDeepStrictEqual(meaningOf(compileJmesPath(query).run(input, {})), meaningOf(wanted));
}

/** A values file often spells a list or a number as text. */
function meaningOf(value) {
  if (typeof value !== 'string') return value;
  if (value.startsWith('[')) return JSON.parse(value);
  const quantity = parseQuantity(value);
  return quantity ? quantityToNumber(quantity) : value;
}

function inputOf(node, wanted) {
  switch (node.type) {
    case 'field':
      return { [node.name]: wanted };
    case 'child':
    case 'pipe':
      return inputOf(node.left, inputOf(node.right, wanted));
    case 'or':
      return inputOf(node.left, wanted);
    case 'index':
      return inputOf(node.left, [wanted]);
    case 'flatten':
      return inputOf(
        node.left,
        'right' in node.left && node.left.type !== 'child' ? wanted.map((item) => [item]) : wanted,
      );
    case 'projection':
    case 'filter': {
      const items = [meaningOf(wanted)].flat().map((item) => inputOf(node.right, item));
      return inputOf(node.left, node.condition ? items.map((item) => passing(node.condition, item)) : items);
    }
    case 'call':
      return inputOf(node.args[0], argumentOf(node.name, wanted));
    default:
      return wanted;
  }
}

function argumentOf(name, wanted) {
  if (name === 'length') return Array.from({ length: Number(wanted) }, () => ({}));
  return name === 'sum' ? [meaningOf(wanted)] : wanted;
}

/** The item, changed to pass a test of one of its fields against a literal. */
function passing(condition, item) {
  const [field, literal] = condition.operator === '==' ? [condition.left, condition.right] : (condition.args ?? []);
  return literal?.type === 'literal' ? overlay(item, inputOf(field, literal.value), []) : item;
}
