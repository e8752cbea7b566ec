import { expressionShapes } from '../cel-shapes.ts';
import type { CheckInput } from '../check.ts';
import { queryShapes } from '../jmespath-shapes.ts';

/** The variables, fields and constants of JMESPath and CEL. */
export function checkExpressionFields({ outline, findings }: CheckInput): void {
  for (const query of outline.queries) queryShapes(query, findings);
  for (const expression of outline.expressions) expressionShapes(expression, findings);
}
