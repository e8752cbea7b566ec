import { expressionShapes } from '../cel-shapes.ts';
import type { LintInput } from '../check.ts';
import { queryShapes } from '../jmespath-shapes.ts';

/** Checks the variables, fields and constants that JMESPath and CEL expressions name. */
export function checkExpressionFields({ outline, findings }: LintInput): void {
  for (const query of outline.queries) queryShapes(query, findings);
  for (const expression of outline.expressions) expressionShapes(expression, findings);
}
