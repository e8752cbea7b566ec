import type { Result } from '../../../engine/evaluation.ts';
import type { ReportRow } from '../../../engine/report.ts';
import type { OfflineContext, Judgement } from '../../../offline/judge.ts';
import { shownViolations } from '../../../offline/results/secrets.ts';
import type { Subject } from '../../../offline/input/subject.ts';
import { locate, type Position } from '../../../policy/position.ts';
import type { Violation } from '../../../runtime/outcome.ts';
import type { Awaitable } from '../../../runtime/ports.ts';
import type { ApplyFlags } from '../../apply/flags.ts';
import type { Output } from '../../terminal.ts';
import type { Totals } from '../../apply/score.ts';

export interface PrintedResult {
  readonly result: Result;
  /** The report row, with the status that `--audit-warn` gives it. */
  readonly row: ReportRow;
  /** Whether the baseline holds it. */
  readonly known: boolean;
}

export interface PrintContext {
  /** The policy paths, as the user typed them. */
  readonly policyPaths: readonly string[];
  readonly flags: ApplyFlags;
  readonly offline: OfflineContext;
  readonly output: Output;
  readonly count: number | undefined;
  readonly startedAt: number;
}

/** One way to show a run. It is given each subject as soon as that is judged. */
export interface Printer {
  add(judgement: Judgement, entries: readonly PrintedResult[]): Awaitable<void>;
  end(totals: Totals): Awaitable<void>;
  /** This splits `add` in two, so that a worker thread can make the text and the main thread can print it. */
  readonly inTwoSteps?: {
    textOf(judgement: Judgement, entries: readonly PrintedResult[]): Awaitable<string>;
    put(text: string): void;
  };
}

export function isNewProblem({ row, known }: PrintedResult): boolean {
  return !known && row.result !== 'pass' && row.result !== 'skip';
}

export function ruleLabel({ policy, rule }: ReportRow): string {
  return rule && rule !== policy ? `${policy}/${rule}` : policy;
}

export function violationsOf({ resource }: Subject, { outcome }: Result): Violation[] {
  return shownViolations(resource, outcome);
}

/** Locates the first field at fault, or else the start of the manifest. */
export function positionOf({ origin }: Subject, { outcome }: Result): Promise<Position> | undefined {
  return origin && locate(origin, outcome.violations?.[0]?.path ?? []);
}

export function formatTotals({ pass, fail, warn, error, skip }: Totals): string {
  return `pass: ${pass}, fail: ${fail}, warn: ${warn}, error: ${error}, skip: ${skip}`;
}
