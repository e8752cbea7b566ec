import { CelCompileError } from '../errors.ts';
import { type Call, dottedName, type Expression, type Macro } from './ast.ts';

/** A name and a number of arguments give the macro, and how many of the arguments name variables. */
const MACROS = new Map<string, readonly [Macro, number]>([
  ['all/2', ['all', 1]],
  ['all/3', ['all', 2]],
  ['exists/2', ['exists', 1]],
  ['exists/3', ['exists', 2]],
  ['exists_one/2', ['existsOne', 1]],
  ['exists_one/3', ['existsOne', 2]],
  ['existsOne/2', ['existsOne', 1]],
  ['existsOne/3', ['existsOne', 2]],
  ['filter/2', ['filter', 1]],
  ['map/2', ['map', 1]],
  ['map/3', ['map', 1]],
  ['sortBy/2', ['sortBy', 1]],
  ['transformList/3', ['transformList', 2]],
  ['transformList/4', ['transformList', 2]],
  ['transformMap/3', ['transformMap', 2]],
  ['transformMap/4', ['transformMap', 2]],
  ['transformMapEntry/3', ['transformMapEntry', 2]],
  ['transformMapEntry/4', ['transformMapEntry', 2]],
  ['optMap/2', ['optMap', 1]],
  ['optFlatMap/2', ['optFlatMap', 1]],
]);

export const MACRO_NAMES: ReadonlySet<string> = new Set(Array.from(MACROS.keys(), (key) => key.slice(0, -2)));

/** The node for a call that is a macro, or else the call. */
export function recogniseMacro(call: Call): Expression {
  const { name, target, args, start, end } = call;
  const [first, second] = args;
  const body = args.at(-1);
  if (!first || !body) return call;
  if (!target) {
    if (name !== 'has' || second) return call;
    if (first.kind === 'select' && !first.optional) {
      return { kind: 'has', operand: first.operand, field: first.field, start, end };
    }
    const fix = first.kind === 'index' ? "test a key with 'key' in map" : 'name a field: has(value.field)';
    throw new CelCompileError('invalid argument to has() macro', first, fix);
  }
  if (name === 'bind' && second && args.length === 3 && dottedName(target) === 'cel') {
    return { kind: 'comprehension', macro: 'bind', range: second, variables: [variableName(first)], body, start, end };
  }
  const found = MACROS.get(`${name}/${args.length}`);
  if (!found) return call;
  const [macro, count] = found;
  const variables = args.slice(0, count).map(variableName);
  if (second && variables[0] === variables[1]) {
    throw new CelCompileError(`duplicate variable name: ${variables[0]}`, second);
  }
  const filter = args.length > count + 1 ? args[count] : undefined;
  return { kind: 'comprehension', macro, range: target, variables, filter, body, start, end };
}

function variableName(node: Expression): string {
  if (node.kind === 'identifier' && !node.name.startsWith('.')) return node.name;
  throw new CelCompileError('argument must be a simple name', node);
}
