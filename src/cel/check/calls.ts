import { meter } from '../../values/meter.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { type Call, dottedName } from '../syntax/ast.ts';
import { MACRO_NAMES } from '../syntax/macros.ts';
import { type CheckerContext, refuse, requireType, startsWithLocal, undeclared, withoutLeadingDot } from './context.ts';
import { instantiate, sameType } from './inference.ts';
import { type Overload, withArity } from './overload.ts';
import { BOOL, DYN, formatType, type Type } from './type.ts';

export function checkCall(context: CheckerContext, node: Call): Type {
  // This pays for planning the call too.
  meter(150);
  const { declarations, inference } = context;
  if (node.name === '_&&_' || node.name === '_||_') {
    for (const arg of node.args) requireType(context, arg, BOOL);
    return BOOL;
  }
  refuseUnsupported(context, node);
  const global = globalName(context, node);
  const name = global ?? node.name;
  const method = global === undefined && node.target !== undefined;
  const args = method && node.target ? [node.target, ...node.args] : node.args;
  const declared = declarations.overloads(name);
  if (declared.length === 0) return unknownFunction(context, node);

  const literalsBefore = context.siblings.length;
  const types = args.map((arg) => context.typeOf(arg));
  // The arguments of `format` are a list of whatever its text calls for.
  if (name === 'format') context.siblings.length = literalsBefore;

  const callable = declared.flatMap((one) => (one.method === method && withArity(one, args.length)) || []);
  const fitting: Overload[] = [];
  let result: Type | undefined;
  for (const overload of callable) {
    const [returned = DYN, ...parameters] = instantiate([overload.result, ...overload.parameters]);
    if (!inference.fit(types, parameters)) continue;
    fitting.push(overload);
    // An overload that takes anything does not blur the result of one that is particular.
    if (result && parameters.every(takesAnything)) continue;
    const type = inference.resolve(returned);
    result = !result || sameType(result, type) ? type : DYN;
  }
  const checksLiterals = declarations.checksLiterals(name);
  context.references.set(node, { kind: 'function', name, args, overloads: fitting, checksLiterals });
  if (result) return result;
  const message = `found no matching overload for '${name}' applied to '${describe('', method, types)}'`;
  return refuse(message, node.at, usage(name, declared));
}

function takesAnything({ name, parameters }: Type): boolean {
  return name === 'dyn' || (name === 'list' && parameters.every(takesAnything));
}

/** The name of the function, if this is no method call: `size(x)`, or `math.ceil(x)`. */
function globalName(context: CheckerContext, { target, name }: Call): string | undefined {
  const namespace = target && dottedName(target);
  if (target && (namespace === undefined || startsWithLocal(context, namespace))) return undefined;
  const full = withoutLeadingDot(target ? `${namespace}.${name}` : name);
  return context.declarations.overloads(full).length > 0 ? full : undefined;
}

function refuseUnsupported(context: CheckerContext, { name, target, start, at }: Call): void {
  if (target?.kind !== 'identifier') return;
  const advice = context.declarations.adviceOnUnsupported(target.name);
  if (advice === undefined || startsWithLocal(context, target.name)) return;
  refuse(`${target.name}.${name} is not supported`, { start, end: at.end }, advice);
}

function unknownFunction(context: CheckerContext, { name, target, at }: Call): Type {
  if (MACRO_NAMES.has(name)) {
    return undeclared(name, at, `${name} is a macro that names its variable: list.${name}(item, ...)`);
  }
  const names = [...context.declarations.functionNames(), ...MACRO_NAMES];
  const namespace = target && dottedName(target);
  const siblings = names.filter((other) => other.startsWith(`${namespace}.`));
  return undeclared(name, at, didYouMean(`${namespace}.${name}`, siblings) ?? didYouMean(name, names));
}

function describe(name: string, method: boolean, types: readonly Type[]): string {
  const names = types.map(formatType);
  return `${method ? `${names.shift()}.` : ''}${name}(${names.join(', ')})`;
}

const MAX_FORMS_SHOWN = 4;

function usage(name: string, overloads: readonly Overload[]): string | undefined {
  if (!/^[a-z]/i.test(name) || overloads.length > MAX_FORMS_SHOWN) return undefined;
  return `call it as ${overloads.map((one) => describe(name, one.method, instantiate(one.parameters))).join(' or ')}`;
}
