import { setTimeout as sleep } from 'node:timers/promises';
import { imagesFor } from '../../io/image-ports.ts';
import type { Requester } from '../../pacing/requester.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Request } from '../../runtime/request.ts';
import { EvaluationError } from '../../values/errors.ts';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_TIMEOUT_SECONDS = 30;
/** How long an answer waits for rules that cannot deny: those that only report, and those that may also warn. */
const SILENT_AUDIT_MILLISECONDS = 50;
const VISIBLE_AUDIT_MILLISECONDS = 1500;

/** Gives the milliseconds for a review's lookups. The API server states its remaining timeout in the URL's query. */
export function budgetOf(query: string): number {
  const stated = Number(/(?:^|&)timeout=(\d+)s(?:&|$)/.exec(query)?.[1]) || DEFAULT_TIMEOUT_SECONDS;
  return 900 * Math.min(stated, MAX_TIMEOUT_SECONDS);
}

/** The Audit rules of one review share each wait, so that several hung ones cost no more than one. */
export function auditWaits(): Request['waitForAudit'] {
  let silent: Promise<void> | undefined;
  let visible: Promise<void> | undefined;
  return (isVisible) =>
    isVisible ? (visible ??= sleep(VISIBLE_AUDIT_MILLISECONDS)) : (silent ??= sleep(SILENT_AUDIT_MILLISECONDS));
}

/**
 * Ports whose answers fail once the deadline, on the clock of `performance.now()`, has passed. So a slow lookup is an
 * error of the policy that asked, under its own failure policy, and the others still get their say.
 * The image lookups of these ports take turns with those of other reviews.
 */
export function withDeadline(ports: Ports, deadline: number, namespace = ''): Ports {
  return new Proxy(ports, new Deadline(deadline, namespace)) as Ports;
}

class Deadline implements ProxyHandler<object>, Requester {
  readonly #at: number;
  readonly namespace: string;

  constructor(at: number, namespace: string) {
    this.#at = at;
    this.namespace = namespace;
  }

  get(target: object, key: string | symbol): unknown {
    const member: unknown = key === 'images' ? imagesFor(this, (target as Ports).images) : Reflect.get(target, key);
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
