import { EvaluationError } from '../values/errors.ts';

/** The cluster has no such GlobalContextEntry. That is an error in a classic rule, and null in CEL. */
export class MissingEntryError extends EvaluationError {
  constructor(name: string) {
    super(`failed to fetch entry key=${name}`);
  }
}
