import type { Ports } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 30;

/** Milliseconds for a review whose URL has this query. The API server sends what is left of its own, rounded up. */
export function budgetOf(query: string): number {
  const stated = Number(/(?:^|&)timeout=(\d+)s(?:&|$)/.exec(query)?.[1]) || DEFAULT_TIMEOUT_SECONDS;
  return 900 * Math.min(stated, MAX_TIMEOUT_SECONDS);
}

/**
 * Ports whose answers fail once the deadline, on the clock of `performance.now()`, has passed. So a slow lookup is an
 * error of the policy that asked, under its own failure policy, and the others still get their say.
 */
export function withDeadline(ports: Ports, deadline: number): Ports {
  return new Proxy(ports, new Deadline(deadline)) as Ports;
}

class Deadline implements ProxyHandler<object> {
  readonly #at: number;

  constructor(at: number) {
    this.#at = at;
  }

  get(target: object, key: string | symbol): unknown {
    const member: unknown = Reflect.get(target, key);
    if (typeof member === 'object' && member !== null) return new Proxy(member, this);
    if (typeof member !== 'function') return member;
    return (...args: unknown[]): unknown => {
      const answer: unknown = member.apply(target, args);
      return answer instanceof Promise ? this.#race(answer) : answer;
    };
  }

  #race(answer: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(
        () => reject(new EvaluationError('the lookup had no answer by the deadline of the admission request')),
        Math.max(this.#at - performance.now(), 0),
      );
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
