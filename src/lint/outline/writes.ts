import type { Expression } from '../../cel/syntax/ast.ts';
import { parseIfValid } from '../../cel/syntax/parser.ts';
import type { Json } from '../../values/json.ts';
import { formatPointer } from '../../values/json/pointer.ts';
import { constantOf } from '../cel-shapes.ts';
import type { FindingPlace } from '../findings.ts';
import { HOLE } from '../jmespath-shapes.ts';
import { celOperations, classicOperations, type WrittenOperation } from './json-patches.ts';
import type { CelExpression, Fragment, Outline } from './outline.ts';
import { isCondition, patternNodes, type PatternNode } from './pattern-nodes.ts';
import { isComputed } from './templates.ts';

/** A constant that a rule always writes to one field. */
export interface Write {
  /** A JSON Pointer, in which an item of a merged list is its name. */
  readonly field: string;
  readonly value: Json;
  readonly place: FindingPlace;
}

/** Gives the operations that run on every resource that the rule applies to. */
export function operationsOf({ fragments, expressions }: Outline): WrittenOperation[] {
  const patches = [
    ...fragments.filter(({ use, looped }) => use === 'json-patch' && !looped).map(classicOperations),
    ...expressions.filter(({ path }) => path.at(-2) === 'jsonPatch').map(celOperations),
  ];
  return patches.filter((patch) => !patch.some(({ op }) => op === 'test')).flat();
}

export function writesOf(outline: Outline): Write[] {
  const patched = operationsOf(outline).flatMap(({ op, pointer, value, place }) =>
    value !== undefined && (op === 'replace' || !insertsItem(pointer)) ? [{ field: pointer, value, place }] : [],
  );
  const merged = outline.fragments.filter(({ use, looped }) => use === 'merge' && !looped).flatMap(mergeWrites);
  const applied = outline.expressions.filter(({ path }) => path.at(-2) === 'applyConfiguration').flatMap(applyWrites);
  const isKnown = (text: string): boolean => !isComputed(text) && !text.includes(HOLE);
  return [...patched, ...merged, ...applied].filter(
    ({ field, value }) => typeof value !== 'object' && isKnown(field + String(value)),
  );
}

export function insertsItem(pointer: string): boolean {
  return /\/(?:-|-?\d+)$/.test(pointer);
}

function mergeWrites(fragment: Fragment): Write[] {
  const nodes = patternNodes(fragment);
  if (nodes.some(({ anchor, value }) => isCondition(anchor) && value !== '*' && value !== '?*')) return [];
  return nodes.flatMap((node) => {
    const steps = stepsTo(node);
    return steps ? [{ field: formatPointer(steps), value: node.value, place: { path: node.path } }] : [];
  });
}

function stepsTo({ parent, name, anchor, value }: PatternNode): string[] | undefined {
  if (!parent) return [];
  const item = value as { name?: Json; '(name)'?: Json } | null;
  const step = name ?? item?.name ?? (item?.['(name)'] && '*');
  return anchor === undefined && typeof step === 'string' ? stepsTo(parent)?.concat(step) : undefined;
}

function applyWrites({ text, path }: CelExpression): Write[] {
  const visit = (node: Expression, steps: string[]): Write[] => {
    if (node.kind === 'struct') return node.fields.flatMap(({ name, value }) => visit(value, [...steps, name]));
    if (node.kind === 'map') {
      return node.entries.flatMap(({ key, value }) =>
        key.kind === 'literal' ? visit(value, [...steps, String(constantOf(key))]) : [],
      );
    }
    const value = constantOf(node);
    return value === undefined
      ? []
      : [{ field: formatPointer(steps), value, place: { path, span: { start: node.start, end: node.end } } }];
  };
  const ast = parseIfValid(text);
  return ast ? visit(ast, []) : [];
}
