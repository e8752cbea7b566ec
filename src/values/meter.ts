// Evaluation is synchronous, so a host cannot interrupt it. Instead, every loop whose length a policy or a resource
// decides reports its work here, and the host's check runs now and then, and may throw.

/** A unit is about one step of an expression, so this is well under a millisecond. */
export const UNITS_BETWEEN_CHECKS = 5000;

/** `units` is the size of the work that is about to start. */
export type MeterListener = (units: number) => void;

let check: MeterListener | undefined;
let credit = UNITS_BETWEEN_CHECKS;
let spentBeforeCredit = 0;

export function meter(units: number): void {
  if ((credit -= units) > 0) return;
  spentBeforeCredit = unitsSpent();
  credit = UNITS_BETWEEN_CHECKS;
  check?.(units);
}

/** All the work that this thread has reported. Only the difference between two readings means anything. */
export function unitsSpent(): number {
  return spentBeforeCredit + UNITS_BETWEEN_CHECKS - credit;
}

/** Runs `work` under a check, or with none, so that nothing interrupts it. */
export function metered<T>(wanted: MeterListener | undefined, work: () => T): T {
  const outer = check;
  check = wanted;
  try {
    return work();
  } finally {
    check = outer;
  }
}
