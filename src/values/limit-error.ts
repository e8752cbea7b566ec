import { EvaluationError } from './errors.ts';

/** A bound was passed. Nothing may take this for an absent value, or padding a resource would get it past a rule. */
export class LimitError extends EvaluationError {}
