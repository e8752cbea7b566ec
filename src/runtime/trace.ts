import type { Json, JsonPath } from '../values/json.ts';

/** One decision within a rule. `explain` prints these and `test --coverage` counts them. */
export interface TraceEvent {
  readonly step: 'match' | 'exclude' | 'precondition' | 'exception' | 'condition' | 'pattern' | 'variable';
  /** The clause in the policy's document. For an autogen rule, the clause that it came from. */
  readonly path: JsonPath;
  readonly held: boolean;
  /** People read this. It is the clause, or the reason that it did not hold. */
  readonly text: string;
  /** The values that the clause saw, by the expression that gave each. */
  readonly values?: Readonly<Record<string, Json>>;
}
