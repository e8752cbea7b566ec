import { EvaluationError } from '../values/errors.ts';
import { formatGoValue } from '../values/text/go-format.ts';
import { isNumeric, isObject, type Json } from '../values/json.ts';
import { LimitError } from '../values/limit-error.ts';
import { nearestName } from '../values/text/nearest.ts';
import type { Node, NodeOf } from './ast.ts';
import { ArgumentError, HostError, JmesPathSyntaxError } from './errors.ts';
import { type JmesPathFunction, type Parameter, signatureOf } from './functions/definition.ts';
import { FUNCTIONS } from './functions/index.ts';
import type { QueryEvaluator, Root, QueryState } from './run.ts';

type Argument = (value: Json | Root, run: QueryState) => unknown;

const MAX_SHOWN_VALUE = 200;

const isText = (value: Json): boolean => typeof value === 'string';

const ACCEPTS: Readonly<Record<string, (value: Json) => boolean>> = {
  any: () => true,
  string: isText,
  number: isNumeric,
  object: isObject,
  array: Array.isArray,
  'array[string]': (value) => Array.isArray(value) && value.every(isText),
  'array[number]': (value) => Array.isArray(value) && value.every(isNumeric),
};

export function compileCall(node: NodeOf<'call'>, compile: (node: Node) => QueryEvaluator): QueryEvaluator {
  const definition = resolve(node);
  const { parameters, variadic } = definition;
  const args = node.args.flatMap((argument, at) => {
    const parameter = parameters[variadic ? 0 : at];
    return parameter ? [compileArgument(argument, parameter, compile)] : [];
  });
  const apply = applierOf(definition);
  return (value, run) => {
    const values: unknown[] = [];
    for (const argument of args) values.push(argument(value, run));
    try {
      const result = apply(values, run);
      run.spendOnLength(result);
      return result;
    } catch (error) {
      const refused = error instanceof EvaluationError && !(error instanceof LimitError || error instanceof HostError);
      throw refused ? new ArgumentError(error.message) : error;
    }
  };
}

/** To spread the arguments costs more than most functions do, so the usual counts are written out. */
function applierOf({ parameters, variadic, call }: JmesPathFunction): (values: unknown[], run: QueryState) => Json {
  if (variadic) return call;
  if (parameters.length === 1) return (values, run) => call(values[0], run);
  if (parameters.length === 2) return (values, run) => call(values[0], values[1], run);
  return (values, run) => call(...values, run);
}

function resolve({ name, nameSpan, args, span }: NodeOf<'call'>): JmesPathFunction {
  const definition = FUNCTIONS.get(name);
  if (!definition) {
    const near = nearestName(name, FUNCTIONS.keys());
    const fix = near ? `did you mean ${near}?` : '`thyra jp function` lists the functions';
    throw new JmesPathSyntaxError(`unknown function: ${name}`, nameSpan, fix);
  }
  const wanted = definition.parameters.length;
  // Kyverno lets a function that has no parameters be given anything.
  if (args.length === wanted || (args.length > wanted && (definition.variadic || wanted === 0))) return definition;
  const count = `${definition.variadic ? 'at least ' : ''}${wanted} argument${wanted === 1 ? '' : 's'}`;
  throw new JmesPathSyntaxError(`${name} takes ${count}, not ${args.length}`, span, signatureOf(definition));
}

function compileArgument(node: Node, parameter: Parameter, compile: (node: Node) => QueryEvaluator): Argument {
  if (parameter === 'expref') {
    if (node.type !== 'reference') {
      throw new JmesPathSyntaxError('this argument must be an expression reference', node.span, 'put & before it');
    }
    const operand = compile(node.operand);
    const place = node.span.start;
    return (_, run) => Object.assign((item: Json) => operand(item, run) ?? null, { place });
  }
  const evaluate = compile(node);
  const types = parameter.split('|');
  const checks = types.map((type) => ACCEPTS[type]);
  return (value, run) => {
    const argument = evaluate(value, run) ?? null;
    run.spendOnLength(argument);
    for (const accepts of checks) if (accepts?.(argument)) return argument;
    run.spendOnContents(argument);
    const shown = formatGoValue(argument);
    const brief = shown.length > MAX_SHOWN_VALUE ? `${shown.slice(0, MAX_SHOWN_VALUE)}...` : shown;
    const expected = `[]jmespath.JpType{${types.map((type) => `"${type}"`).join(', ')}}`;
    throw new ArgumentError(`Invalid type for: ${brief}, expected: ${expected}`);
  };
}
