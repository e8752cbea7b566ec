import { CelCompileError, childrenOf, type Expression, type Program, toJson, type Value } from '../../cel/index.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import type { Json } from '../../values/json.ts';
import type { Compiler } from './compiler.ts';
import { faultOf } from './faults.ts';
import type { PolicyActivation } from './run.ts';

type Evaluate = (run: PolicyActivation) => Value;
type Test = (run: PolicyActivation) => boolean;

/** Reading these has no effect. A variable records itself, if and when the policy reads it. */
const INPUTS = new Set(['object', 'oldObject', 'request', 'params', 'namespaceObject', 'exceptions']);

export function tracedTest(
  test: Test,
  program: Program,
  compiler: Compiler,
  { step, location: { path } }: { step: TraceEvent['step']; location: SourceLocation },
): Test {
  const fields = [...new Set(fieldsRead(program.ast).map(({ start, end }) => program.source.slice(start, end)))];
  const probes = fields.flatMap((field) => compileProbe(field, compiler));
  const text = program.source.trim();
  const record = (run: PolicyActivation, held: boolean, note = ''): void => {
    const values = Object.fromEntries(probes.map((probe) => [probe.source, shown(run, () => probe.evaluate(run))]));
    run.host.scope.trace?.push({ step, path, held, text: text + note, values });
  };
  return (run) => {
    let held: boolean;
    try {
      held = test(run);
    } catch (error) {
      record(run, false, ` (${faultOf(error)})`);
      throw error;
    }
    record(run, held);
    return held;
  };
}

export function tracedVariable(evaluate: Evaluate, name: string, { path }: SourceLocation): Evaluate {
  const text = `variables.${name}`;
  return (run) => {
    const value = evaluate(run);
    run.host.scope.trace?.push({
      step: 'variable',
      path,
      held: true,
      text,
      values: { [text]: shown(run, () => value) },
    });
    return value;
  };
}

function compileProbe(field: string, compiler: Compiler): Program[] {
  try {
    return [compiler.compile(field)];
  } catch (error) {
    // The span of a path that holds parentheses may cut through them.
    if (error instanceof CelCompileError) return [];
    throw error;
  }
}

function shown(run: PolicyActivation, read: () => Value): Json {
  if (run.host.scope.request.watchSteps) return null;
  try {
    return toJson(read());
  } catch (error) {
    return `<${faultOf(error)}>`;
  }
}

/** The longest paths, such as `object.spec.replicas`, that start at an input. */
function fieldsRead(node: Expression): Expression[] {
  return node.kind !== 'identifier' && isPath(node) ? [node] : childrenOf(node).flatMap(fieldsRead);
}

function isPath(node: Expression): boolean {
  if (node.kind === 'identifier') return INPUTS.has(node.name);
  if (node.kind === 'index') return node.key.kind === 'literal' && isPath(node.operand);
  return (node.kind === 'select' || node.kind === 'has') && isPath(node.operand);
}
