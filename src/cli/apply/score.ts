import type { Status } from '../../runtime/outcome.ts';

export type Totals = Record<Status, number>;

export interface Score {
  judged: number;
  readonly totals: Totals;
  /** These totals leave out the violations that the baseline holds. */
  readonly beyondBaseline: Totals;
}

export function emptyScore(): Score {
  const none: Totals = { pass: 0, fail: 0, warn: 0, error: 0, skip: 0 };
  return { judged: 0, totals: { ...none }, beyondBaseline: { ...none } };
}

export function addScore(score: Score, more: Score): void {
  score.judged += more.judged;
  for (const status of Object.keys(score.totals) as Status[]) {
    score.totals[status] += more.totals[status];
    score.beyondBaseline[status] += more.beyondBaseline[status];
  }
}
