import type { NamedExpression } from '../../policy/types.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import { EvaluationError } from '../../values/errors.ts';
import type { Expressions, CompiledCondition } from './expressions.ts';
import { faultOf } from './faults.ts';

export function compileConditions(
  expressions: Expressions,
  conditions: readonly NamedExpression[] | undefined,
  location: SourceLocation,
  step?: TraceEvent['step'],
): CompiledCondition {
  return allOf(compileEach(expressions, conditions, location, step));
}

export function compileEach(
  expressions: Expressions,
  conditions: readonly NamedExpression[] | undefined,
  location: SourceLocation,
  step: TraceEvent['step'] = 'precondition',
): CompiledCondition[] {
  return (conditions ?? []).map(({ expression }, index) =>
    expressions.compileTest(expression, location.at(index, 'expression'), step),
  );
}

/** The test holds when every condition does. A false one decides even if another fails; otherwise errors are thrown. */
export function allOf(tests: readonly CompiledCondition[]): CompiledCondition {
  return (run) => {
    let faults: string[] | undefined;
    for (const test of tests) {
      try {
        if (!test(run)) return false;
      } catch (error) {
        (faults ??= []).push(faultOf(error));
      }
    }
    if (faults) throw new EvaluationError(faults.join('; '));
    return true;
  };
}
