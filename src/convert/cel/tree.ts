// This folder builds CEL. The converter makes a tree (this file, logic.ts and text.ts), and print.ts writes it as text.
import { deepEqual, type Json } from '../../values/json.ts';
import { refuse } from '../refusal.ts';

export type BinaryOperator = '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | '+' | '-' | '*' | '/';

/** A macro's variable. It is known by identity, and gets a name that shadows no other when it is printed. */
export interface Local {
  readonly op: 'local';
  readonly hint: string;
}

/** An entry of the policy's `variables`, which is written only if something uses it. */
export interface PolicyVariable {
  readonly op: 'variable';
  readonly hint: string;
  readonly definition: Cel;
}

export type MacroName = 'all' | 'exists' | 'filter' | 'map';

/** An expression that is being written. */
export type Cel =
  | Local
  | PolicyVariable
  | { readonly op: 'literal'; readonly value: Json }
  | { readonly op: 'name'; readonly text: string }
  /** An expression that the policy's author wrote, with some of its names replaced. */
  | { readonly op: 'source'; readonly parts: readonly (string | Cel)[] }
  | { readonly op: '&&' | '||' | 'list'; readonly operands: readonly Cel[] }
  | { readonly op: '!'; readonly operand: Cel }
  | { readonly op: 'binary'; readonly operator: BinaryOperator; readonly left: Cel; readonly right: Cel }
  | { readonly op: '?:'; readonly test: Cel; readonly yes: Cel; readonly no: Cel }
  | { readonly op: 'select'; readonly target: Cel; readonly key: Cel; readonly optional: boolean }
  | { readonly op: 'call'; readonly target: Cel | undefined; readonly name: string; readonly args: readonly Cel[] }
  | { readonly op: 'macro'; readonly target: Cel; readonly name: MacroName; readonly local: Local; readonly body: Cel }
  /** A `map` whose body also sees the place of each item, and runs only where `where` holds. */
  | {
      readonly op: 'indexed';
      /** This is set where the body gives a map of one entry, and the result is the map of them all. */
      readonly givesMap?: true;
      readonly target: Cel;
      readonly index: Local;
      readonly local: Local;
      readonly where: Cel;
      readonly body: Cel;
    }
  /** The value of an optional entry of a map, which is left out unless `test` holds. */
  | { readonly op: 'when'; readonly test: Cel; readonly operand: Cel }
  /** A map, or with `type` a message such as JSONPatch. */
  | { readonly op: 'map'; readonly type?: string | undefined; readonly entries: readonly (readonly [Cel, Cel])[] };

const MAX_NODES = 100_000;
const RESERVED = new Set(
  'as break const continue else false for function if import in let loop namespace null package return true var void while'.split(
    ' ',
  ),
);

export const literal = (value: Json): Cel => ({ op: 'literal', value });
export const name = (text: string): Cel => ({ op: 'name', text });
export const local = (hint: string): Local => ({ op: 'local', hint });
export const call = (name: string, ...args: Cel[]): Cel => ({ op: 'call', target: undefined, name, args });
export const method = (target: Cel, name: string, ...args: Cel[]): Cel => ({ op: 'call', target, name, args });

export function select(target: Cel, key: Cel | string, optional = false): Cel {
  return { op: 'select', target, key: typeof key === 'string' ? literal(key) : key, optional };
}

export function list(operands: readonly Cel[]): Cel {
  const values = operands.map(constantOf);
  return values.every((value) => value !== undefined) ? literal(values) : { op: 'list', operands };
}

export function constantOf(cel: Cel): Json | undefined {
  return cel.op === 'literal' ? cel.value : undefined;
}

export function isIdentifier(text: string): boolean {
  return /^[A-Za-z_]\w*$/.test(text) && !RESERVED.has(text);
}

/** Gives the key as it can be written after a dot. `namespace` is reserved, but both parsers take it there. */
export function fieldName(key: Cel): string | undefined {
  const text = constantOf(key);
  return typeof text === 'string' && (isIdentifier(text) || text === 'namespace') ? text : undefined;
}

/** Joins texts or lists. Constants that meet are merged, and empty ones left out. */
export function concat(parts: readonly Cel[], empty: '' | [] = ''): Cel {
  const merged: Cel[] = [];
  for (const part of parts.flatMap(termsOf)) {
    const last = merged.at(-1);
    const [before, value] = [last && constantOf(last), constantOf(part)];
    if (value === '' || (Array.isArray(value) && value.length === 0)) continue;
    if (typeof before === 'string' && typeof value === 'string') merged.splice(-1, 1, literal(before + value));
    else if (last?.op === 'list' && part.op === 'list')
      merged.splice(-1, 1, list([...last.operands, ...part.operands]));
    else merged.push(part);
  }
  const [first = literal(empty), ...rest] = merged;
  return rest.reduce((left, right) => ({ op: 'binary', operator: '+', left, right }), first);
}

export function termsOf(cel: Cel): Cel[] {
  return cel.op === 'binary' && cel.operator === '+' ? [...termsOf(cel.left), cel.right] : [cel];
}

/** Makes a variable of the policy, unless the expression is too plain or depends on a macro around it. */
export function named(hint: string, definition: Cel): Cel {
  checkSize(definition);
  const isPlain = ['name', 'variable', 'local'].includes(definition.op);
  return isPlain || freeLocals(definition).length > 0 ? definition : { op: 'variable', hint, definition };
}

export function childrenOf(cel: Cel): readonly Cel[] {
  if ('operands' in cel) return cel.operands;
  if (cel.op === 'source') return cel.parts.filter((part) => typeof part !== 'string');
  if (cel.op === '!') return [cel.operand];
  if (cel.op === 'when') return [cel.test, cel.operand];
  if (cel.op === 'binary') return [cel.left, cel.right];
  if (cel.op === '?:') return [cel.test, cel.yes, cel.no];
  if (cel.op === 'select') return [cel.target, cel.key];
  if (cel.op === 'call') return cel.target ? [cel.target, ...cel.args] : cel.args;
  if (cel.op === 'macro') return [cel.target, cel.body];
  if (cel.op === 'indexed') return [cel.target, cel.where, cel.body];
  if (cel.op === 'variable') return [cel.definition];
  return cel.op === 'map' ? cel.entries.flat() : [];
}

export function contains(cel: Cel, test: (node: Cel) => boolean): boolean {
  return test(cel) || childrenOf(cel).some((child) => contains(child, test));
}

export function reads(cel: Cel, text: string): boolean {
  return contains(cel, (node) => node.op === 'name' && node.text === text);
}

export function freeLocals(cel: Cel): Local[] {
  if (cel.op === 'local') return [cel];
  const inner = childrenOf(cel).flatMap(freeLocals);
  if (cel.op === 'indexed') return inner.filter((each) => each !== cel.local && each !== cel.index);
  return cel.op === 'macro' ? inner.filter((each) => each !== cel.local) : inner;
}

const sizes = new WeakMap<Cel, number>();

/** Subtrees are shared, so a small policy can stand for an expression that is too large ever to print. */
export function checkSize(cel: Cel): number {
  const size = sizes.get(cel) ?? childrenOf(cel).reduce((sum, child) => sum + checkSize(child), 1);
  if (size > MAX_NODES) refuse(`the translation is larger than the limit of ${MAX_NODES} operations`);
  sizes.set(cel, size);
  return size;
}

const hashes = new WeakMap<Cel, number>();

/** Hashes an expression, so that `isSame` can tell two apart without walking both to the one text in which they differ. */
function hashOf(cel: Cel): number {
  let hash = hashes.get(cel);
  if (hash !== undefined) return hash;
  const value = constantOf(cel);
  const parts = typeof value === 'string' ? [...value].map((each) => each.charCodeAt(0)) : childrenOf(cel).map(hashOf);
  hashes.set(cel, (hash = parts.reduce((sum, part) => (Math.imul(sum, 16_777_619) + part) | 0, checkSize(cel))));
  return hash;
}

export function isSame(left: Cel, right: Cel): boolean {
  if (left === right) return true;
  if (left.op !== right.op || left.op === 'local' || left.op === 'source' || hashOf(left) !== hashOf(right))
    return false;
  if (left.op === 'literal') return deepEqual(left.value, constantOf(right));
  const [ours, theirs] = [childrenOf(left), childrenOf(right)];
  const label = (cel: Cel): string =>
    Object.values(cel)
      .filter((part) => typeof part !== 'object')
      .join();
  return label(left) === label(right) && ours.every((child, at) => theirs[at] && isSame(child, theirs[at]));
}
