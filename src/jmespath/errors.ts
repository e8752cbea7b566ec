import { EvaluationError } from '../values/errors.ts';
import { ExpressionError } from '../values/text-error.ts';

/** An expression that can never run: bad syntax, an unknown function or a wrong number of arguments. */
export class JmesPathSyntaxError extends ExpressionError {}

/** The result of the whole expression is a key that its map lacks, which Kyverno tells from null. */
export class MissingKeyError extends EvaluationError {
  readonly key: string;

  constructor(key: string) {
    super(`Unknown key "${key}" in path`);
    this.key = key;
  }
}

/** A `Root` was given no value for a name. `||` reads that as a missing key; anywhere else it ends the query. */
export class AbsentValueError extends MissingKeyError {
  constructor(key: string, message: string) {
    super(key);
    this.message = message;
  }
}

/** A function or a slice refused its arguments. It is a class of its own because some operators make null of it. */
export class ArgumentError extends EvaluationError {}

/** A function could not learn what it needed from its host, which is no fault of its arguments. */
export class HostError extends EvaluationError {}

export function functionError(name: string, cause: string): EvaluationError {
  return new EvaluationError(`JMESPath function '${name}': ${cause}`);
}
