// What the page and the engine's worker say to each other.
import type { Status } from '../src/runtime/outcome.ts';

export const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'] as const;

export type EditorName = 'policy' | 'resource';

export interface Input extends Readonly<Record<EditorName, string>> {
  readonly operation: (typeof OPERATIONS)[number];
}

export interface Place {
  readonly editor: EditorName;
  readonly line: number;
  readonly from: number;
  readonly to: number;
}

export interface Problem {
  readonly severity: 'error' | 'warning';
  readonly message: string;
  readonly fix?: string | undefined;
  readonly code?: string | undefined;
  readonly place?: Place | undefined;
}

export interface Step {
  readonly held: boolean;
  readonly kind: string;
  readonly text: string;
  readonly values: readonly string[];
  readonly place: Place | undefined;
}

export interface RuleResult {
  readonly policy: string;
  readonly rule: string;
  readonly status: Status | 'unmatched';
  readonly message: string;
  readonly place: Place | undefined;
  readonly steps: readonly Step[];
  readonly violations: readonly Problem[];
}

/** A resource that was mutated or generated. Each hunk is lines that start with a space, `+` or `-`. */
export interface Change {
  readonly title: string;
  readonly hunks: readonly (readonly string[])[];
  readonly yaml: string;
}

export interface Verdict {
  readonly title: string;
  readonly allowed: boolean;
  readonly results: readonly RuleResult[];
  readonly changes: readonly Change[];
}

export interface Conversion {
  readonly yaml: string;
  readonly problems: readonly Problem[];
}

export interface Analysis {
  readonly problems: readonly Problem[];
  /** Undefined where the input is too broken to run. */
  readonly verdicts?: readonly Verdict[] | undefined;
  readonly conversion?: Conversion | undefined;
}

/** An analysis that says only why there is none. */
export function failure(message: string): Analysis {
  return { problems: [{ severity: 'error', message }] };
}
