// Assertion trees: maps match in part, lists match item by item, and keys and leaves may be expressions.
import { evaluate, isMap, statementOf } from './expression.js';

const show = (value) => JSON.stringify(value).slice(0, 1200);
const unescape = (text) => /^\\(.+)\\$/.exec(text)?.[1] ?? text;

/** A key is `[~[index].]field-or-(statement)[->binding]`. */
function parseKey(key) {
  const [, each, index, rest] = /^(~(\w+)?\.)?(.*)$/s.exec(key);
  const [, selector = rest, binding] = /(.*)\s*->\s*(\w+)$/.exec(rest) ?? [];
  return { each, index, binding, statement: statementOf(selector), field: unescape(selector) };
}

/** Compares with no expressions. Values of different types are a fault, not a mismatch, as in Chainsaw. */
function equals(expected, actual, path) {
  if (expected === null || actual === null) return expected === actual;
  if (typeof expected !== typeof actual || Array.isArray(expected) !== Array.isArray(actual)) {
    throw new Error(`${path}: ${show(actual)} is not of the same type as ${show(expected)}`);
  }
  if (typeof expected !== 'object') return expected === actual;
  if (Array.isArray(expected) && expected.length !== actual.length) return false;
  return Object.entries(expected).every(([key, item]) => Object.hasOwn(actual, key) && equals(item, actual[key], path));
}

function leafMismatches(tree, actual, bindings, path) {
  const statement = statementOf(tree);
  const literal = typeof tree === 'string' ? unescape(tree) : tree;
  const expected = statement === undefined ? literal : evaluate(statement, actual, bindings);
  return equals(expected, actual, path) ? [] : [`${path}: expected ${show(expected)}, found ${show(actual)}`];
}

function listMismatches(tree, actual, bindings, path) {
  if (actual !== null && !Array.isArray(actual)) throw new Error(`${path}: expected a list, found ${show(actual)}`);
  if (actual?.length !== tree.length) return [`${path}: expected ${show(tree)}, found ${show(actual)}`];
  return tree.flatMap((item, index) => mismatches(item, actual[index], bindings, `${path}[${index}]`));
}

function mapMismatches(tree, actual, outerBindings, parent) {
  if (Object.keys(tree).length === 0 && actual === null) return [`${parent}: must not be null`];
  let bindings = outerBindings;
  return Object.entries(tree).flatMap(([key, subtree]) => {
    const path = parent ? `${parent}.${key}` : key;
    const { each, index, binding, statement, field } = parseKey(key);
    if (statement === undefined) {
      if (actual !== null && !isMap(actual)) throw new Error(`${parent}: expected a map, found ${show(actual)}`);
      if (actual === null || !Object.hasOwn(actual, field)) return [`${path}: expected ${show(subtree)}, not found`];
    }
    const value = statement === undefined ? actual[field] : evaluate(statement, actual, bindings);
    if (binding) bindings = { ...bindings, [binding]: value };
    if (!each) return mismatches(subtree, value, bindings, path);
    if (!Array.isArray(value) && !isMap(value)) throw new Error(`${path}: expected a list or a map`);
    return (Array.isArray(value) ? [...value.entries()] : Object.entries(value)).flatMap(([position, item]) =>
      mismatches(subtree, item, index ? { ...bindings, [index]: position } : bindings, `${path}[${position}]`),
    );
  });
}

/** One line for each way in which `actual` fails the tree. Throws if the two cannot be compared. */
export function mismatches(tree, actual, bindings = {}, path = '') {
  if (Array.isArray(tree)) return listMismatches(tree, actual, bindings, path);
  return (isMap(tree) ? mapMismatches : leafMismatches)(tree, actual, bindings, path);
}
