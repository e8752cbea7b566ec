import { EvaluationError } from '../values/errors.ts';

/** A lookup that was never made, since the host has only files and they do not hold the answer. */
export class NotGivenError extends EvaluationError {}
