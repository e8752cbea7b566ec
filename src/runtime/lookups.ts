import { EvaluationError, messageOf } from '../values/errors.ts';
import { meter, metered, UNITS_BETWEEN_CHECKS } from '../values/meter.ts';
import type { Awaitable } from './ports.ts';

const MAX_LOOKUPS = 2000;
/** These are the meter's units to put a question into words, and to start a port's work. */
const UNITS_TO_ASK = 20;
const UNITS_TO_START = 500;

/**
 * Thrown through a rule whose lookup has no answer yet. The engine waits for `settled` and runs the policy again from
 * its start. Rules have no side effects and answers are remembered, so no rule needs an asynchronous twin.
 * It is not an Error: code that catches only EvaluationError lets it pass.
 */
export class Suspension {
  readonly settled: Promise<unknown>;

  constructor(settled: Promise<unknown>) {
    this.settled = settled;
  }
}

type Answer = { value: unknown } | EvaluationError | Suspension;

/** What the ports have answered during one request. Each question is asked at most once. */
export class Lookups {
  readonly #answers = new Map<string, Answer>();
  /** The most sensitive thing that the running rule has been given. `disclosure.ts` goes by it. */
  exposure: 'none' | 'response' | 'secret' = 'none';

  expose(level: 'response' | 'secret'): void {
    if (this.exposure !== 'secret') this.exposure = level;
  }

  /** The answer to `ask`, which `key` names. Throws a Suspension until it comes, and an EvaluationError if it fails. */
  get<T>(key: string, ask: () => Awaitable<T>): T {
    const answer = this.#answer(key, ask);
    if ('value' in answer) return answer.value as T;
    throw answer;
  }

  #answer(key: string, ask: () => unknown): Answer {
    meter(UNITS_TO_ASK + (key.length >> 3));
    let answer = this.#answers.get(key);
    if (answer) return answer;
    if (this.#answers.size >= MAX_LOOKUPS) {
      return new EvaluationError(`a request may make at most ${MAX_LOOKUPS} lookups`);
    }
    meter(UNITS_TO_START);
    try {
      // If the host interrupted a port, that would be remembered as the port's failure.
      const value = metered(undefined, ask);
      answer = value instanceof Promise ? this.#await(key, value) : { value };
    } catch (error) {
      answer = failure(error);
    }
    this.#answers.set(key, answer);
    return answer;
  }

  #await(key: string, promise: Promise<unknown>): Suspension {
    return new Suspension(
      promise.then(
        (value) => this.#answers.set(key, { value }),
        (error: unknown) => this.#answers.set(key, failure(error)),
      ),
    );
  }
}

function failure(error: unknown): EvaluationError {
  return error instanceof EvaluationError ? error : new EvaluationError(messageOf(error));
}

/** Like `map`, but every item gets to start its lookups before any is waited for. */
export function mapConcurrently<T, R>(items: readonly T[], step: (item: T, index: number) => R): R[] {
  const results: R[] = [];
  const waits: Promise<unknown>[] = [];
  for (const [index, item] of items.entries()) {
    meter(50);
    try {
      results.push(step(item, index));
    } catch (error) {
      if (!(error instanceof Suspension)) throw error;
      waits.push(error.settled);
      // The host's interruption is a Suspension too. Its check throws that again, and so ends the loop.
      meter(UNITS_BETWEEN_CHECKS);
    }
  }
  if (waits.length > 0) throw new Suspension(Promise.all(waits));
  return results;
}
