// What the page and its two workers say to each other.
import type { Status } from '../src/runtime/outcome.ts';

export const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'] as const;

export const EDITORS = ['policy', 'resource', 'old', 'user'] as const;

export type EditorName = (typeof EDITORS)[number];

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
  /** Whether the step counts against the resource. A `deny` condition does so by holding. */
  readonly isAgainst: boolean;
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
  readonly note?: string | undefined;
  readonly hunks: readonly (readonly string[])[];
  readonly yaml: string;
}

export interface Verdict {
  readonly title: string;
  /** A request that no rule matched is admitted too, but that says nothing about it. */
  readonly decision: 'admitted' | 'denied' | 'unchecked';
  readonly notes: readonly string[];
  readonly results: readonly RuleResult[];
  readonly changes: readonly Change[];
}

/** A worker's answer. One that could not do its work has only problems. */
export interface Answer {
  readonly problems: readonly Problem[];
}

export interface Conversion extends Answer {
  readonly yaml?: string | undefined;
}

export interface Analysis extends Answer {
  readonly verdicts?: readonly Verdict[] | undefined;
}

export function failure(message: string): Answer {
  return { problems: [{ severity: 'error', message }] };
}
