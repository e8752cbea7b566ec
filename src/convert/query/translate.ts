// This folder translates JMESPath into CEL. This file walks the syntax tree, template.ts fills in `{{ }}` variables,
// and functions.ts has a translation for each function.
import type { Node, NodeOf } from '../../jmespath/ast.ts';
import type { Json } from '../../values/json.ts';
import { and, binary, choose, FALSE, isTrue, not, or, TRUE } from '../cel/logic.ts';
import { call, type Cel, literal, method, name } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import type { Environment, Need } from '../rule/environment.ts';
import { imagesOf } from '../rule/images.ts';
import { requestOf, serviceAccountPart } from '../rule/request.ts';
import { cases, either, truthy } from '../value/cases.ts';
import { collect, every, flatten, itemAt, itemsOf, valuesOf, where } from '../value/sequence.ts';
import {
  addSamples,
  BOOLEAN,
  computed,
  constant,
  entry,
  field,
  knownValue,
  NULL,
  type Sequence,
  asPresent,
  typeOf,
  type TranslatedValue,
  within,
} from '../value/value.ts';
import { compareCounted } from '../rule/operators.ts';
import { translateCall } from './functions.ts';
import { joinTexts, listOf, mapOf, orNull } from './compose.ts';

export interface Frame {
  readonly env: Environment;
  /** The values of the variables nested in the expression. */
  readonly nested: readonly TranslatedValue[];
}

/**
 * Gives the text that stands for a nested variable while the expression is parsed. Between backticks it must be JSON.
 */
export function placeholder(index: number, isJson: boolean): string {
  return isJson ? `"__json${index}__"` : `__text${index}__`;
}

export function rootOf(env: Environment): TranslatedValue {
  const fields = (key: string): TranslatedValue => {
    const known = env.names.get(key);
    if (known) {
      const value = known();
      if (value.defined) env.needs?.push({ get: value.get, present: value.defined });
      return value;
    }
    if (key === '') return { ...NULL, nullable: false };
    if (key === 'request') return requestOf(env);
    if (env.outermost) return field(env.outermost, key);
    if (key === 'images') return imagesOf(env);
    if (key === 'serviceAccountName') return serviceAccountPart(env, 3);
    return key === 'serviceAccountNamespace'
      ? serviceAccountPart(env, 2)
      : refuse(`the variable ${key}, which is not defined here`);
  };
  return { ...computed(name('variables')), isVirtual: true, fields };
}

export function translateNode(node: Node, current: TranslatedValue, frame: Frame): TranslatedValue {
  const of = (child: Node, subject = current): TranslatedValue => translateNode(child, subject, frame);
  const onlyIf = (test: Cel, child: Node, subject = current): TranslatedValue =>
    needingIf(
      frame,
      (present) => or(not(test), present),
      (inner) => translateNode(child, subject, inner),
    );
  switch (node.type) {
    case 'literal':
      return translateLiteral(node.value, frame);
    case 'field':
      return node.name.includes('__text') ? entry(current, withNested(node.name, frame)) : field(current, node.name);
    case 'child': {
      const parent = of(node.left);
      return isSelection(node.right)
        ? of(node.right, parent)
        : within(
            parent,
            onlyIf(
              parent.present,
              node.right,
              ['list', 'object'].includes(node.right.type) ? asPresent(parent) : parent,
            ),
          );
    }
    case 'pipe': {
      const result = of(node.right, { ...of(node.left), nullable: true, isBelowNull: undefined });
      return isSelection(node.right) ? { ...result, nullable: true } : result;
    }
    case 'index': {
      const list = of(node.left);
      // An index past the end gives null, but a list that is missing stays a missing key.
      const isBelowNull = list.nullable && !list.isBelowNull ? undefined : or(list.isBelowNull ?? FALSE, list.present);
      return { ...itemAt(list, node.index), nullable: true, isBelowNull };
    }
    case 'flatten': {
      const list = forgiving(node.left, current, frame);
      return isList(list) ? collect(flatten(list), list.present) : NULL;
    }
    case 'projection':
      return projection(of(node.left), node.right, frame);
    case 'valueProjection':
      return projection(valuesOf(forgiving(node.left, current, frame)), node.right, frame);
    case 'filter':
      return projection(forgiving(node.left, current, frame), node.right, frame, node.condition);
    case 'or':
    case 'and': {
      const left = of(node.left);
      return logical(node, left, onlyIf(node.type === 'or' ? not(truthy(left)) : truthy(left), node.right));
    }
    case 'not':
      return computed(not(truthy(of(node.operand))), BOOLEAN);
    case 'comparison':
      return computed(compare(of(node.left), node.operator, of(node.right)), BOOLEAN);
    case 'list':
      return listOf(node.items.map((item) => of(item)));
    case 'object':
      return mapOf(node.entries.map(({ key, value }) => [constant(key), of(value)]));
    case 'call':
      return translateCall(
        node.name,
        node.args.map((arg) => of(arg)),
        frame.env,
      );
    case 'slice':
      return slice(of(node.left), node, frame.env);
    case 'reference':
      return refuse('an expression passed with &');
    default:
      return current;
  }
}

function isSelection(node: Node): boolean {
  return node.type === 'field' || (node.type === 'child' && isSelection(node.left) && isSelection(node.right));
}

function isList(value: TranslatedValue): boolean {
  return knownValue(value) !== null && ['array', 'unknown'].includes(typeOf(value));
}

function translateLiteral(value: Json, frame: Frame): TranslatedValue {
  if (typeof value === 'string') {
    const index = /^__json(\d+)__$/.exec(value)?.[1];
    return index ? (frame.nested[Number(index)] ?? NULL) : withNested(value, frame);
  }
  if (/__(?:text|json)\d+__/.test(JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? 0 : each)))) {
    refuse('a variable within a JSON literal');
  }
  return constant(value);
}

function withNested(text: string, { nested, env }: Frame): TranslatedValue {
  const parts = text
    .split(/__text(\d+)__/)
    .map((part, at) => (at % 2 ? (nested[Number(part)] ?? NULL) : constant(part)));
  const [first, only, last] = parts;
  const isWhole = parts.length === 3 && first && last && knownValue(first) === '' && knownValue(last) === '';
  return isWhole && only && typeOf(only) === 'string' && isTrue(only.present) ? only : joinTexts(parts, env);
}

function projection(list: TranslatedValue, right: Node, frame: Frame, condition?: Node): TranslatedValue {
  if (!isList(list)) return NULL;
  const forEach = (items: Sequence, node: Node): TranslatedValue =>
    needingIf(
      frame,
      (present) => every(items, () => present),
      (inner) => translateNode(node, items.item, inner),
    );
  const all = itemsOf(list);
  const items = condition ? where(all, truthy(forEach(all, condition))) : all;
  return collect({ ...items, item: forEach(items, right) }, list.present);
}

/**
 * Translates a part that is evaluated only under a condition, or once for each item. `adapt` wraps each of its needs in
 * that condition or loop.
 */
function needingIf(
  frame: Frame,
  adapt: (present: Cel) => Cel,
  translate: (frame: Frame) => TranslatedValue,
): TranslatedValue {
  const { env } = frame;
  const needs: Need[] = [];
  const value = translate({ ...frame, env: { ...env, needs } });
  for (const need of needs) if (!isTrue(need.present)) env.needs?.push({ ...need, present: adapt(need.present) });
  return value;
}

/** To the left of `[]`, `[?...]` and `.*`, a function that refuses its argument gives null and no error. */
function forgiving(node: Node, current: TranslatedValue, frame: Frame): TranslatedValue {
  const needs: Need[] = [];
  const value = translateNode(node, current, { ...frame, env: { ...frame.env, needs } });
  frame.env.needs?.push(...needs.filter(({ isArgument }) => !isArgument));
  return value;
}

function logical(node: Node, left: TranslatedValue, right: TranslatedValue): TranslatedValue {
  const areTests = [left, right].every((value) => typeOf(value) === 'boolean' && isTrue(value.present));
  if (areTests) return computed((node.type === 'or' ? or : and)(left.get, right.get), BOOLEAN);
  if (node.type === 'or') return { ...either(left, right), nullable: true, isBelowNull: undefined };
  // `a && b` gives `a` where that is false. An expression uses only its falsity, so here the value is absent instead.
  const present = and(truthy(left), right.present);
  if (typeOf(right) === 'boolean') return computed(and(truthy(left), truthy(right)), BOOLEAN);
  return { ...right, present, optional: undefined, either: undefined, nullable: true, isBelowNull: undefined };
}

function compare(left: TranslatedValue, operator: NodeOf<'comparison'>['operator'], right: TranslatedValue): Cel {
  addSamples(left, [knownValue(right) ?? null]);
  addSamples(right, [knownValue(left) ?? null]);
  if (operator === '!=') return not(compare(left, '==', right));
  if (operator === '==' && left.optional && right.optional && !left.either && !right.either) {
    return binary(left.optional, '==', right.optional);
  }
  return cases(left, (first) =>
    cases(right, (second) => {
      const nulls = [first, second].filter((each) => knownValue(each) === null).length;
      if (nulls > 0) return literal(nulls === 2 && operator === '==');
      const types = [typeOf(first), typeOf(second)].filter((type) => !['unknown', 'scalar', 'quantity'].includes(type));
      if (operator === '==' ? types.length === 2 && types[0] !== types[1] : types.some((type) => type !== 'number'))
        return FALSE;
      if (
        operator === '==' &&
        typeof knownValue(second) === 'boolean' &&
        first.get.op !== 'select' &&
        types.length === 2
      ) {
        return choose(second.get, first.get, not(first.get));
      }
      return compareCounted(first, operator, second) ?? binary(orNull(first), operator, orNull(second));
    }),
  );
}

function slice(
  list: TranslatedValue,
  { from = 0, to, step = 1 }: NodeOf<'slice'>,
  { target }: Environment,
): TranslatedValue {
  if (target === 'native' || step !== 1 || from < 0 || (to ?? 0) < 0) refuse('this slice of a list');
  const size = call('size', list.get);
  const bound = (index: number): Cel =>
    index === 0 ? literal(0) : choose(binary(size, '<', literal(index)), size, literal(index));
  const get = method(list.get, 'slice', bound(from), to === undefined ? size : bound(Math.max(from, to)));
  return within(list, { get, present: TRUE, schema: list.schema, shapes: list.shapes, nullable: true });
}
