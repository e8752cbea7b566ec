// Works backwards from the result of a JMESPath query to data of which the query gives that result.
import type { Node } from '../../jmespath/ast.ts';
import { type Json, isObject } from '../../values/json.ts';
import { overlay } from '../../values/json/overlay.ts';
import { parseQuantity, quantityToNumber } from '../../values/quantity.ts';
import { listIn } from '../../rules/classic/conditions/membership.ts';

const MAX_ITEMS = 1000;

/** The result is a guess, which the caller must try. */
export function preimage(node: Node, wanted: Json): Json {
  switch (node.type) {
    case 'field':
      return { [node.name]: wanted };
    case 'child':
    case 'pipe':
      return preimage(node.left, preimage(node.right, wanted));
    case 'or':
      return preimage(node.left, wanted);
    case 'index':
      return preimage(node.left, [wanted]);
    case 'flatten': {
      const isNested = ['projection', 'filter'].includes(node.left.type);
      return preimage(node.left, isNested ? itemsIn(wanted).map((item) => [item]) : wanted);
    }
    case 'projection':
    case 'filter': {
      const items = itemsIn(wanted).map((item) => preimage(node.right, item));
      return preimage(node.left, node.type === 'filter' ? items.map((item) => passing(node.condition, item)) : items);
    }
    case 'call':
      return node.args[0] ? preimage(node.args[0], argumentOf(node.name, wanted)) : wanted;
    default:
      return wanted;
  }
}

/** A values file often spells a list as text. */
function itemsIn(value: Json): Json[] {
  return Array.isArray(value) ? value : (typeof value === 'string' && listIn(value)) || [value];
}

function argumentOf(name: string, wanted: Json): Json {
  const quantity = parseQuantity(String(wanted));
  const number = quantity ? quantityToNumber(quantity) : wanted;
  if (name === 'length') return Array.from({ length: Math.min(Number(wanted) || 0, MAX_ITEMS) }, () => ({}));
  if (name === 'keys') return Object.fromEntries(itemsIn(wanted).map((key) => [String(key), '']));
  if (name === 'to_string') return /^\d+$/.test(String(wanted)) ? number : wanted;
  return ['sum', 'max', 'min'].includes(name) ? [number] : wanted;
}

/** Gives the item, changed so that it passes a filter that compares its fields with constants. */
function passing(condition: Node, item: Json): Json {
  if (condition.type === 'and') return passing(condition.right, passing(condition.left, item));
  if (condition.type === 'or') return passing(condition.left, item);
  const isEquality = condition.type === 'comparison' && condition.operator === '==';
  const sides = isEquality ? [condition.left, condition.right] : condition.type === 'call' ? condition.args : [];
  const [field, constant] = [
    sides.find(({ type }) => type !== 'literal'),
    sides.find(({ type }) => type === 'literal'),
  ];
  if (!field || constant?.type !== 'literal') return item;
  const wanted = preimage(field, constant.value);
  return isObject(item) ? overlay(item, wanted, []) : item;
}
