import type { Resource } from '../kube/resource.ts';
import { mayHaveWrittenSecret } from '../runtime/disclosure.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Exception, Policy } from '../runtime/rule.ts';
import {
  type Claim,
  type JobResult,
  Outgrown,
  Overloaded,
  type PolicyJob,
  type Scheduler,
} from '../runtime/scheduler.ts';
import type { CompileSettings } from '../runtime/source-location.ts';
import { EvaluationError, messageOf } from '../values/errors.ts';
import { growthOf } from '../values/json/size.ts';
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
/** Past this many new values, to find a request's patch and write it out would take too long. */
const MAX_GROWTH = 20_000;
/** A message may list every container, and has to be laid out and sent. */
const MAX_MESSAGE_CHARACTERS = 16_384;
/** Once the messages of a request are this long together, each further one is cut shorter still. */
const MAX_REQUEST_CHARACTERS = 262_144;
const SHORT_MESSAGE_CHARACTERS = 256;

const clock = performance;

/**
 * Makes a check for work that can be given up and done later. It throws once the work is costly. Like the Pacer, it
 * throws a plain Error, since CEL's `all` and `||` would set an EvaluationError aside and go on.
 */
export function stopIfCostly(): MeterListener {
  const started = clock.now();
  return (units) => {
    if (units >= COSTLY_UNITS || clock.now() - started > COSTLY_MILLISECONDS) throw new Error('it is too costly');
  };
}

/**
 * Keeps one request from holding up the others. It pauses between policies, and sends a policy that is costly on this
 * request to another thread, where it starts afresh. Neither changes a verdict.
 */
export class Pacer {
  /** This is set once a validating policy has been passed over, because the other thread had no room for it. */
  overload: Overloaded | undefined;
  readonly #scheduler: Scheduler;
  readonly #scope: RequestScope;
  readonly #settings: CompileSettings;
  readonly #canMove: boolean;
  #sliceStarted = clock.now();
  #pause: Suspension | undefined;
  /** What came of each policy that was moved: its results, or why there are none. */
  #moved: Map<PlanStep, JobResult | Error> | undefined;
  #room = MAX_GROWTH;
  #messageCharacters = 0;

  constructor(scheduler: Scheduler, scope: RequestScope, settings: CompileSettings) {
    this.#scheduler = scheduler;
    this.#canMove = scheduler.runElsewhere !== undefined;
    this.#scope = scope;
    this.#settings = settings;
  }

  /** As `runStep`, which throws a Suspension where the step has to be tried again. */
  run(step: PlanStep, results: Result[]): void {
    const scope = this.#scope;
    const before = scope.subject;
    const first = results.length;
    this.#attempt(step, results);
    for (let at = first; at < results.length; at++) {
      if ((results[at] as Result).outcome.message.length > SHORT_MESSAGE_CHARACTERS) this.#shorten(results, at);
    }
    if (scope.subject === before || !scope.request.mayGiveUp) return;
    if ((this.#room -= growthOf(before, scope.subject, this.#room)) < 0) throw new Outgrown();
  }

  #shorten(results: Result[], at: number): void {
    const result = results[at] as Result;
    const { message } = result.outcome;
    const most = this.#messageCharacters < MAX_REQUEST_CHARACTERS ? MAX_MESSAGE_CHARACTERS : SHORT_MESSAGE_CHARACTERS;
    this.#messageCharacters += Math.min(message.length, most);
    if (message.length <= most) return;
    results[at] = { ...result, outcome: { ...result.outcome, message: `${message.slice(0, most)}...` } };
  }

  #attempt(step: PlanStep, results: Result[]): void {
    const started = clock.now();
    if (started - this.#sliceStarted > SLICE_MILLISECONDS) throw (this.#pause ??= this.#nextSlice());
    const moved = this.#moved?.get(step);
    if (moved instanceof Overloaded && this.#scope.request.mayGiveUp) {
      if (step.phase !== 'validate') throw moved;
      return void (this.overload = moved);
    }
    if (moved && !(moved instanceof Error)) {
      this.#moved?.delete(step);
      return this.#adopt(step, moved, results);
    }
    const canMove = this.#canMove;
    let cpuAtStart: number | undefined;
    let interruption: Suspension | Error | undefined;
    const isOver = (units: number): boolean => {
      if (canMove && units >= COSTLY_UNITS) return true;
      if (clock.now() - started < COSTLY_MILLISECONDS) return false;
      const cpu = this.#scheduler.cpuTime();
      return cpu - (cpuAtStart ??= cpu) > (canMove ? COSTLY_MILLISECONDS : MAX_MILLISECONDS);
    };
    const check = (units: number): void => {
      if (!interruption && !isOver(units)) return;
      const cause = moved?.message ?? `it takes more than the limit of ${MAX_MILLISECONDS / 1000} seconds`;
      throw (interruption ??= canMove && !moved ? this.#move(step) : new Error(`the policy is too costly: ${cause}`));
    };
    const { subject } = this.#scope;
    const count = results.length;
    metered(check, () => runStep(step, this.#scope, results, undefined));
    if (!(interruption instanceof Suspension)) return;
    // Some code caught the interruption and went on, so what the policy gave cannot be trusted.
    this.#scope.subject = subject;
    results.length = count;
    throw interruption;
  }

  #nextSlice(): Suspension {
    const start = (): void => {
      this.#sliceStarted = clock.now();
      this.#pause = undefined;
    };
    return new Suspension(this.#scheduler.pause().then(start, start));
  }

  #move(step: PlanStep): Suspension {
    const note = (outcome: JobResult | Error): unknown => (this.#moved ??= new Map()).set(step, outcome);
    const claim: Claim = { request: this.#scope.lookups, hasWaited: false };
    // The job is made once the interrupted run has put the resource back as it found it.
    const done = Promise.resolve().then(() =>
      this.#scheduler.runElsewhere?.(this.#jobOf(step), this.#scope.ports, claim),
    );
    return new Suspension(
      done.then(
        (result) => note(result as JobResult),
        (error: unknown) => {
          // A host's deadline ends the wait with an EvaluationError. If others took the time, the policy is not at fault.
          const isCrowded = error instanceof Overloaded || (claim.hasWaited && error instanceof EvaluationError);
          note(new (isCrowded ? Overloaded : Error)(messageOf(error)));
        },
      ),
    );
  }

  #jobOf({ policy, phase, rules }: PlanStep): PolicyJob {
    const { request, admission, payload, holdsSecretData } = this.#scope;
    const exceptions = new Set(rules.flatMap((planned) => planned.exceptions));
    return {
      documents: documentsOf([policy], [...exceptions]),
      settings: this.#settings,
      request: {
        admission,
        phases: [phase],
        trigger: request.trigger,
        holdsSecretData,
        payload: request.payload && { mode: request.payload.mode, value: payload ?? null },
      },
      rules: rules.map(({ rule }) => rule.name).filter((name) => request.only?.(policy, name) ?? true),
      now: this.#scope.now(),
      room: request.mayGiveUp ? this.#room : undefined,
    };
  }

  #adopt({ policy }: PlanStep, moved: JobResult, results: Result[]): void {
    if (moved.hasOutgrown) throw new Outgrown();
    for (const result of moved.results) {
      const rule = policy.rules[result.rule] as Result['rule'];
      results.push({ ...result, policy, rule });
      if (mayHaveWrittenSecret(rule, result.outcome, this.#scope)) this.#scope.holdsSecretData = true;
    }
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
