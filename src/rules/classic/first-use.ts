// Most runs meet few of the Pod controllers, so a rule's autogen variant is compiled when a request first comes its way.
import type { ClassicRule } from '../../policy/types.ts';
import { Suspension } from '../../runtime/lookups.ts';
import type { Rule, Scope, Shortcut, Target } from '../../runtime/rule.ts';
import { LimitError } from '../../values/limit-error.ts';
import { meter, metered, UNITS_BETWEEN_CHECKS } from '../../values/meter.ts';
import { inParts, MAX_PART_UNITS } from '../../values/parts.ts';
import { onCompleteTemplate, withCompleteTemplate } from '../pod-templates.ts';
import { subjectOf } from './validate/pattern.ts';

type Work<T> = Generator<void, { result: T }>;

/** A compilation that the requests which need it carry on, a slice at a time. */
export class Deferred<T extends object> {
  result: T | undefined;
  readonly #compile: () => T;
  #work: Work<T> | undefined;
  #pause: Suspension | undefined;
  /** Only a policy that was stored with no check can have a part past the limit. */
  #hasHugePart = false;

  constructor(compile: () => T) {
    this.#compile = compile;
  }

  /** In a host that serves other requests too, it throws a Suspension after each slice. */
  finish(scope: Scope): T {
    if (this.result) return this.result;
    if (this.#pause) throw this.#pause;
    // A server answers the larger charge by moving the policy to another thread.
    meter(this.#hasHugePart ? MAX_PART_UNITS : UNITS_BETWEEN_CHECKS);
    const { scheduler } = scope.ports;
    // A request's time limit must not interrupt a compilation, or the rule would stay half compiled.
    if (!scheduler?.runElsewhere || this.#hasHugePart) return (this.result = metered(undefined, this.#compile));
    try {
      const step = (this.#work ??= inParts(this.#compile, { part: MAX_PART_UNITS, total: Infinity })).next();
      if (step.done) return (this.result = step.value.result);
    } catch (error) {
      this.#work = undefined;
      if (!(error instanceof LimitError)) throw error;
      this.#hasHugePart = true;
      return this.finish(scope);
    }
    const resume = (): void => (this.#pause = undefined);
    throw (this.#pause = new Suspension(scheduler.pause().then(resume, resume)));
  }
}

interface Variant {
  readonly autogen: ClassicRule;
  readonly targets: readonly Target[];
  /** Holds a rule for each phase that the written one acts in. This variant is the one at `index`. */
  readonly rules: Deferred<readonly Rule[]>;
  readonly index: number;
}

export function onFirstUse(source: Rule, { autogen, targets, rules, index }: Variant): Rule {
  const compiled = (scope: Scope): Rule => rules.finish(scope)[index] as Rule;
  return {
    ...source,
    name: autogen.name,
    autogen,
    targets,
    matches: (scope) => compiled(scope).matches(scope),
    precheck: (scope) => compiled(scope).precheck?.(withCompleteTemplate(scope)),
    run: onCompleteTemplate((scope) => compiled(scope).run(scope)),
    // A screen is built after several requests, so a rule that none of them compiled can do without its shortcut.
    shortcut: source.shortcut && (() => onTemplate(rules.result?.[index]?.shortcut?.())),
    properties: source.properties && ((scope) => compiled(scope).properties?.(withCompleteTemplate(scope)) ?? {}),
  };
}

const templateSubject: Shortcut['subject'] = (scope) => subjectOf(withCompleteTemplate(scope));

function onTemplate(shortcut: Shortcut | undefined): Shortcut | undefined {
  return shortcut && { ...shortcut, subject: templateSubject };
}
