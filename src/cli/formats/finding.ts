// Every output format lives in this folder. SARIF, JUnit and GitHub annotations are written from the Finding below, so
// `apply`, `lint` and `test` share them.
import type { Diagnostic } from '../../policy/document.ts';
import { locateDiagnostic, type Position } from '../../policy/position.ts';

/** One thing that a check says, in the shape that the formats for CI share. */
export interface Finding {
  /** What was checked: `policy/rule`, or the code of a lint. */
  readonly check: string;
  /** What it was checked on. */
  readonly subject: string;
  /** A format that lists only problems leaves out `pass` and `skip`. */
  readonly level: 'error' | 'warning' | 'pass' | 'skip';
  readonly message: string;
  /** What the check is for. */
  readonly description?: string | undefined;
  /** The severity that the policy states: critical, high, medium, low or info. */
  readonly severity?: string | undefined;
  readonly position?: Place | undefined;
  /** Where the rule is written. */
  readonly rulePosition?: Place | undefined;
}

type Place = Pick<Position, 'file' | 'line' | 'column' | 'length'>;

export function isProblem({ level }: Finding): boolean {
  return level === 'error' || level === 'warning';
}

export async function findingOf(diagnostic: Diagnostic): Promise<Finding> {
  const { code = 'policy', severity, message, fix, document } = diagnostic;
  return {
    check: code,
    subject: `${document.value.kind}/${document.value.metadata?.name}`,
    level: severity,
    message: fix ? `${message} (${fix})` : message,
    position: await locateDiagnostic(diagnostic),
  };
}
