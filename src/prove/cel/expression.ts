// A CEL expression on unknown values. An error is a case like any other, since `&&`, `||` and `all` can absorb one.
import { LRUCache } from 'lru-cache';
import { dottedName, type CelEnvironment, type Expression, parseIfValid } from '../../cel/index.ts';
import { type Call, isOptionalChain, type Item } from '../../cel/syntax/ast.ts';
import { isOpaque } from '../logic/equality.ts';
import { and, or } from '../logic/formula.ts';
import { afterErrors, gather, itemsOf, listOf, literalList, single } from '../logic/lists.ts';
import { Unsupported } from '../logic/place.ts';
import type { Cases, Formula, Place, Shape } from '../logic/types.ts';
import {
  ABSENT,
  bind,
  bindAll,
  choose,
  constant,
  ERROR,
  is,
  isConstant,
  isPresent,
  known,
  literalOf,
  mapOf,
  memoize,
  merge,
  only,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import type { SymbolicLookups } from '../requests/lookups.ts';
import { select } from './access.ts';
import { applyFunction, type Callee, unknownCall } from './functions.ts';
import { LOOKUP_RECEIVERS, lookUp } from './lookups.ts';
import { expandMacro } from './macros.ts';

export interface SymbolicScope {
  /** The value of `object`, `variables.name` or a macro's variable. It is undefined for any other name. */
  readonly valueOf: (name: string) => Cases | undefined;
  readonly environment: CelEnvironment;
  /** This is undefined in a namespaced policy, whose lookups are confined. */
  readonly lookups: SymbolicLookups | undefined;
  readonly place: Place;
}

const parsed = new LRUCache<string, Expression>({ max: 5000 });

export function evaluateSource(source: string, scope: SymbolicScope): Cases {
  const ast = parsed.get(source) ?? parseIfValid(source);
  if (!ast) return ERROR;
  parsed.set(source, ast);
  return evaluate(ast, scope);
}

function calleeOf(name: string, source: string, { environment, place }: SymbolicScope): Callee {
  return { name, source, environment, place };
}

function evaluate(node: Expression, scope: SymbolicScope): Cases {
  switch (node.kind) {
    case 'literal':
      return known(node.value);
    case 'identifier':
      return scope.valueOf(node.name) ?? namedConstant(node.name, scope);
    case 'select':
      if (dottedName(node.operand) === 'variables' && !node.optional) {
        const variable = scope.valueOf(`variables.${node.field}`);
        if (variable) return variable;
      }
      return bind(evaluate(node.operand, scope), (container) =>
        read(container, constant(node.field), node.optional, scope),
      );
    case 'has':
      return bind(evaluate(node.operand, scope), (container) =>
        bind(read(container, constant(node.field), true, scope), (found) =>
          applyFunction(calleeOf('hasValue', 'a0.hasValue()', scope), [found]),
        ),
      );
    case 'index': {
      const key = evaluate(node.key, scope);
      return bind(evaluate(node.operand, scope), (container) => {
        if (container.kind === 'optional' && !container.content && isOptionalChain(node.operand))
          return only(container);
        return bind(key, (shape) => read(container, shape, node.optional, scope));
      });
    }
    case 'call':
      return evaluateCall(node, scope);
    case 'list':
      return evaluateList(node.items, scope);
    case 'map': {
      const keys = node.entries.map(({ key }) => (key.kind === 'literal' ? literalOf(constant(key.value)) : undefined));
      if (keys.includes(undefined) || new Set(keys).size < keys.length)
        throw new Unsupported(scope.place, 'a map with computed keys');
      if (keys.length === 0) return known({});
      const values = node.entries.map((entry) => itemValue(entry, scope));
      const fields = values.map((value, at) => [keys[at], merge(value.filter(({ shape }) => shape.kind !== 'error'))]);
      return afterErrors(values, () => only(mapOf(Object.fromEntries(fields))));
    }
    case 'comprehension': {
      const within = (locals: Readonly<Record<string, Cases>> = {}): SymbolicScope => ({
        ...scope,
        valueOf: (name) =>
          Object.hasOwn(locals, name)
            ? locals[name]
            : Object.hasOwn(locals, name.split('.')[0] ?? '')
              ? undefined
              : scope.valueOf(name),
      });
      return expandMacro(node, (part, locals) => evaluate(part, within(locals)), scope.place);
    }
    default:
      throw new Unsupported(scope.place, `the literal ${node.name}{}`);
  }
}

/** The only names that no scope defines and that are constants are those of types. */
function namedConstant(name: string, scope: SymbolicScope): Cases {
  if (!/^(?:string|int|uint|double|bool|bytes|list|map|null_type|type)$/.test(name))
    throw new Unsupported(scope.place, name);
  return unknownCall(calleeOf(name, name, scope), []);
}

function read(container: Shape, key: Shape, isOptional: boolean, scope: SymbolicScope): Cases {
  return (
    select(container, key, isOptional) ??
    unknownCall(calleeOf('_[_]', isOptional ? 'a0[?a1]' : 'a0[a1]', scope), [container, key])
  );
}

/** An item written with `?` is absent where its optional is empty. */
function itemValue({ value, optional }: Item, scope: SymbolicScope): Cases {
  const cases = evaluate(value, scope);
  if (!optional) return cases;
  return bind(cases, (shape) => {
    if (isOpaque(shape)) throw new Unsupported(scope.place, 'an optional item from an unknown function');
    return shape.kind !== 'optional' ? ERROR : shape.content ? only(shape.content) : ABSENT;
  });
}

function evaluateList(items: readonly Item[], scope: SymbolicScope): Cases {
  const values = items.map((item) => itemValue(item, scope));
  const constants = values.flatMap(([first, other]) =>
    first?.shape.kind === 'constant' && !other ? [first.shape.value] : [],
  );
  if (constants.length === values.length) return known(constants);
  if (!items.some(({ optional }) => optional)) return literalList(values);
  return afterErrors(values, () => only(listOf(values.flatMap((value) => single(valuesIn(value), isPresent(value))))));
}

function evaluateCall({ name, target, args }: Call, scope: SymbolicScope): Cases {
  const part = memoize((at: number) => evaluate(args[at] as Expression, scope));
  if (name === '_&&_' || name === '_||_') return logic(name === '_||_', part);
  if (name === '_?_:_')
    return bind(part(0), (test) => (isConstant(test, true) ? part(1) : isConstant(test, false) ? part(2) : ERROR));
  if (name === '!_')
    return bind(part(0), (value) => (typeOf(value) === 'boolean' ? known(isConstant(value, false)) : ERROR));
  const prefix = target && dottedName(target);
  const isNamespace =
    prefix !== undefined && !/^variables\b/.test(prefix) && !scope.valueOf(prefix.split('.')[0] ?? '');
  const receiver = target && !isNamespace ? evaluate(target, scope) : undefined;
  if (receiver && (name === 'orValue' || name === 'or')) return fallBack(name, receiver, () => part(0), scope);
  const values = [...(receiver ? [receiver] : []), ...args.map((_, at) => part(at))];
  if (isNamespace && LOOKUP_RECEIVERS.includes(prefix)) {
    const { lookups, place } = scope;
    if (!lookups) throw new Unsupported(place, 'a lookup in a namespaced policy');
    return bindAll(values, (shapes) => lookUp(prefix, name, shapes, lookups, place));
  }
  const fullName = isNamespace ? `${prefix}.${name}` : name;
  if (/^(?:random|authorizer|generator)\b/.test(fullName)) throw new Unsupported(scope.place, `${fullName}()`);
  if (name === '_+_' && values.flat().every(({ shape }) => shape.kind === 'error' || typeOf(shape) === 'list')) {
    // Joining the cases of each side keeps a long sum of optional lists from multiplying them.
    return afterErrors(values, () => only(listOf(values.flatMap((value) => gather(valuesIn(value), itemsOf)))));
  }
  const callee = calleeOf(fullName, sourceOf(fullName, values.length, Boolean(receiver)), scope);
  return bindAll(values, (shapes) => applyFunction(callee, shapes));
}

function sourceOf(name: string, count: number, isMethod: boolean): string {
  const args = Array.from({ length: count }, (_, at) => `a${at}`);
  if (name === '@in') return 'a0 in a1';
  if (/^_?\W+_$/.test(name)) return name.replaceAll('_', () => ` ${args.shift()} `).trim();
  return isMethod ? `${args.shift()}.${name}(${args.join(', ')})` : `${name}(${args.join(', ')})`;
}

/** `true` decides `||` and `false` decides `&&`, on either side and whatever the other side gives. */
function logic(decisive: boolean, side: (at: number) => Cases): Cases {
  const isBoolean = (value: Cases): Formula => or(is(value, !decisive), is(value, decisive));
  return choose(
    is(side(0), decisive),
    () => known(decisive),
    () =>
      choose(
        is(side(1), decisive),
        () => known(decisive),
        () =>
          choose(
            and(isBoolean(side(0)), isBoolean(side(1))),
            () => known(!decisive),
            () => ERROR,
          ),
      ),
  );
}

function fallBack(name: 'or' | 'orValue', receiver: Cases, fallback: () => Cases, scope: SymbolicScope): Cases {
  return bind(receiver, (shape) => {
    if (shape.kind === 'optional') return !shape.content ? fallback() : only(name === 'or' ? shape : shape.content);
    if (shape.kind !== 'term' || !isOpaque(shape)) return only(shape);
    if (fallback().some((each) => each.shape.kind === 'error'))
      throw new Unsupported(scope.place, `${name}() on the result of an unknown function`);
    return bind(fallback(), (other) => unknownCall(calleeOf(name, `a0.${name}(a1)`, scope), [shape, other]));
  });
}
