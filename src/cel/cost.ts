import { CostLimitError } from './errors.ts';
import { meter } from '../values/meter.ts';

/** Kubernetes gives a policy this budget. A unit is about one operation, one item visited or ten characters read. */
const MAX_COST = 10_000_000;

export class Budget {
  remaining: number;

  constructor(limit = MAX_COST) {
    this.remaining = limit;
  }
}

// Evaluation is synchronous, so one variable tells every function whom to charge.
let current = new Budget(Infinity);

/** Makes `budget` the one that is charged, and returns the one to put back afterwards. */
export function chargeTo(budget: Budget): Budget {
  const previous = current;
  current = budget;
  return previous;
}

export function withBudget<T>(budget: Budget, work: () => T): T {
  const previous = chargeTo(budget);
  try {
    return work();
  } finally {
    chargeTo(previous);
  }
}

export function charge(cost: number): void {
  if ((current.remaining -= cost) < 0) {
    throw new CostLimitError(`operation cancelled: actual cost limit exceeded (the limit is ${MAX_COST})`);
  }
  meter(cost);
}

export function chargeText(length: number): void {
  charge(Math.ceil(length / 10));
}
