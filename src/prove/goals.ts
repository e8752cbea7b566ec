// The searches for a request on which one rule has a given result. The audit and the examples of a suite both use them.
import type { SearchGoal } from './find.ts';
import { and, any } from './logic/formula.ts';
import { is } from './logic/value.ts';
import type { Question } from './prove.ts';
import type { Example } from './requests/example.ts';
import type { WrittenRule } from './written-rules.ts';

/** Asks for a request that the rule fails, and that `other` does not. */
export function failingGoal(rule: WrittenRule, { catalog, typesFor }: Question, other?: WrittenRule): SearchGoal {
  const { policies } = rule;
  const fails = (each: WrittenRule, example: Example): boolean =>
    Boolean(each.judge(example, catalog)?.failures.length);
  return {
    types: typesFor(rule.targets),
    goal: (request) => ({
      formula: and(policies.fails(request, rule.includes), -policies.fails(request, other?.includes ?? (() => false))),
    }),
    confirm: (examples) => examples.every((example) => fails(rule, example) && !(other && fails(other, example))),
  };
}

/** Asks for a request on which the rule has this result. */
export function resultGoal(rule: WrittenRule, { catalog, typesFor }: Question, status = 'pass'): SearchGoal {
  return {
    types: typesFor(rule.targets),
    goal: (request) => ({
      formula: any(rule.policies.outcomes(request, rule.includes).map(({ outcome }) => is(outcome, status))),
    }),
    confirm: (examples) =>
      examples.every((example) =>
        rule.judge(example, catalog)?.results.some(({ outcome }) => outcome.status === status),
      ),
  };
}
