import type { Resource } from '../kube/resource.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Exception, Policy } from '../runtime/rule.ts';
import type { PolicyJob, JobResult, Scheduler } from '../runtime/scheduler.ts';
import type { CompileSettings } from '../runtime/source-location.ts';
import { messageOf } from '../values/errors.ts';
import { LimitError } from '../values/limit-error.ts';
import { type MeterListener, metered } from '../values/meter.ts';
import type { Result } from './evaluation.ts';
import type { PlanStep } from './policy-set.ts';
import type { RequestScope } from './request-scope.ts';
import { runStep } from './run-step.ts';

/** After this long, a request lets the others have a turn before its next policy. */
const SLICE_MILLISECONDS = 20;
/** A policy that has run this long is timed by the CPU as well, and moves once it has used as much again. */
const COSTLY_MILLISECONDS = 20;
/** One operation that cannot be interrupted, such as a search by regular expression, moves at once from this size. */
const COSTLY_UNITS = 500_000;
/** The limit for a policy that has been moved. */
const MAX_MILLISECONDS = 5000;

const clock = performance;

/** Makes a check for work that can be given up and done later. It throws once the work is costly. */
export function stopIfCostly(): MeterListener {
  const started = clock.now();
  return (units) => {
    if (units >= COSTLY_UNITS || clock.now() - started > COSTLY_MILLISECONDS) throw new LimitError('it is too costly');
  };
}

/**
 * Keeps one request from holding up the others. It pauses between policies, and sends a policy that is costly on this
 * request to another thread, where it starts afresh. Neither changes a verdict.
 */
export class Pacer {
  readonly #scheduler: Scheduler;
  readonly #scope: RequestScope;
  readonly #settings: CompileSettings;
  readonly #canMove: boolean;
  #sliceStarted = clock.now();
  #pause: Suspension | undefined;
  /** What came of each policy that was moved: its results, or why there are none. */
  #moved: Map<PlanStep, JobResult | string> | undefined;

  constructor(scheduler: Scheduler, scope: RequestScope, settings: CompileSettings) {
    this.#scheduler = scheduler;
    this.#canMove = scheduler.runElsewhere !== undefined;
    this.#scope = scope;
    this.#settings = settings;
  }

  /** As `runStep`, which throws a Suspension where the step has to be tried again. */
  run(step: PlanStep, results: Result[]): void {
    const started = clock.now();
    if (started - this.#sliceStarted > SLICE_MILLISECONDS) throw (this.#pause ??= this.#nextSlice());
    const moved = this.#moved?.get(step);
    if (typeof moved === 'object') {
      this.#moved?.delete(step);
      return this.#adopt(step, moved, results);
    }
    const canMove = this.#canMove;
    let cpuAtStart: number | undefined;
    let interruption: Suspension | LimitError | undefined;
    const isOver = (units: number): boolean => {
      if (canMove && units >= COSTLY_UNITS) return true;
      if (clock.now() - started < COSTLY_MILLISECONDS) return false;
      const cpu = this.#scheduler.cpuTime();
      return cpu - (cpuAtStart ??= cpu) > (canMove ? COSTLY_MILLISECONDS : MAX_MILLISECONDS);
    };
    const check = (units: number): void => {
      if (!interruption && !isOver(units)) return;
      const cause = moved ?? `it takes more than the limit of ${MAX_MILLISECONDS / 1000} seconds`;
      throw (interruption ??=
        canMove && !moved ? this.#move(step) : new LimitError(`the policy is too costly: ${cause}`));
    };
    metered(check, () => runStep(step, this.#scope, results, undefined));
  }

  #nextSlice(): Suspension {
    const start = (): void => {
      this.#sliceStarted = clock.now();
      this.#pause = undefined;
    };
    return new Suspension(this.#scheduler.pause().then(start, start));
  }

  #move(step: PlanStep): Suspension {
    const note = (outcome: JobResult | string): unknown => (this.#moved ??= new Map()).set(step, outcome);
    // The job is made once the interrupted run has put the resource back as it found it.
    const done = Promise.resolve().then(() => this.#scheduler.runElsewhere?.(this.#jobOf(step), this.#scope.ports));
    return new Suspension(
      done.then(
        (result) => note(result as JobResult),
        (error: unknown) => note(messageOf(error)),
      ),
    );
  }

  #jobOf({ policy, phase, rules }: PlanStep): PolicyJob {
    const { request, admission, payload } = this.#scope;
    const exceptions = new Set(rules.flatMap((planned) => planned.exceptions));
    return {
      documents: documentsOf([policy], [...exceptions]),
      settings: this.#settings,
      request: {
        admission,
        phases: [phase],
        trigger: request.trigger,
        payload: request.payload && { mode: request.payload.mode, value: payload ?? null },
      },
      rules: rules.map(({ rule }) => rule.name).filter((name) => request.only?.(policy, name) ?? true),
      now: this.#scope.now(),
    };
  }

  #adopt({ policy }: PlanStep, moved: JobResult, results: Result[]): void {
    for (const result of moved.results)
      results.push({ ...result, policy, rule: policy.rules[result.rule] as Result['rule'] });
    if (moved.patched) this.#scope.subject = moved.patched;
  }
}

/** The documents from which another thread compiles these policies and exceptions again. */
export function documentsOf(policies: readonly Policy[], exceptions: readonly Exception[]): Resource[] {
  return [
    ...policies.map(({ document }) => document),
    ...new Set(policies.flatMap(({ bindings = [] }) => bindings)),
    ...exceptions.map(({ document }) => document),
  ].map(({ value }) => value);
}
