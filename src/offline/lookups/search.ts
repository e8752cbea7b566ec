import { compileJmesPath } from '../../jmespath/compile.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Json } from '../../values/json.ts';

/** Runs JMESPath that is written in a test file or a GlobalContextEntry. Throws an EvaluationError. */
export function search(expression: string, data: Json, ports: Ports): Json {
  return compileJmesPath(expression).run(data, { now: () => ports.now(), random: () => ports.random() });
}
