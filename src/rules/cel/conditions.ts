import type { NamedExpression } from '../../policy/types.ts';
import type { Site } from '../../runtime/site.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import { EvaluationError } from '../../values/errors.ts';
import type { Expressions, Test } from './expressions.ts';
import { faultOf } from './faults.ts';

/** The test holds when every condition does. A false one decides even if another fails; otherwise errors are thrown. */
export function compileConditions(
  expressions: Expressions,
  conditions: readonly NamedExpression[] | undefined,
  site: Site,
  step: TraceEvent['step'] = 'precondition',
): Test {
  const tests = (conditions ?? []).map(({ expression }, index) =>
    expressions.compileTest(expression, site.at(index, 'expression'), step),
  );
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
