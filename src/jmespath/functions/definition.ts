import type { Json, JsonObject } from '../../values/json.ts';
import type { QueryState } from '../run.ts';

export type Numeric = number | bigint;

/** An `&expression` argument. `place` tells it from the other references of its query. */
export type ExpressionReference = ((item: Json) => Json) & { readonly place?: number };

interface ArgumentTypes {
  any: Json;
  string: string;
  number: Numeric;
  object: JsonObject;
  array: Json[];
  'array[string]': string[];
  'array[number]': Numeric[];
  expref: ExpressionReference;
}

type Simple = keyof ArgumentTypes;

export type Parameter = Simple | `${Simple}|${Simple}` | 'string|array|object';

type ArgumentOf<P> = P extends `${infer First}|${infer Rest}`
  ? ArgumentOf<First> | ArgumentOf<Rest>
  : ArgumentTypes[P & Simple];

export interface JmesPathFunction {
  readonly name: string;
  readonly parameters: readonly Parameter[];
  /** Whether its one parameter may be repeated. The arguments then come as one list. */
  readonly variadic?: boolean;
  readonly returns: string;
  readonly note: string;
  /** Takes arguments of the declared types, and then the run. Throws an EvaluationError. */
  readonly call: (...args: unknown[]) => Json;
}

export function define<const P extends readonly Parameter[]>(
  name: string,
  parameters: P,
  returns: string,
  note: string,
  call: (...args: [...{ [At in keyof P]: ArgumentOf<P[At]> }, QueryState]) => Json,
): JmesPathFunction {
  return { name, parameters, returns, note, call: call as JmesPathFunction['call'] };
}

export function defineVariadic<const P extends Parameter>(
  name: string,
  parameter: P,
  returns: string,
  note: string,
  call: (args: ArgumentOf<P>[], run: QueryState) => Json,
): JmesPathFunction {
  return { name, parameters: [parameter], variadic: true, returns, note, call: call as JmesPathFunction['call'] };
}

export function signatureOf({ name, parameters, variadic, returns }: JmesPathFunction): string {
  return `${name}(${parameters.join(', ')}${variadic ? '...' : ''}) ${returns}`;
}
