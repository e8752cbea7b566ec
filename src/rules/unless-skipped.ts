import type { Outcome } from '../runtime/outcome.ts';
import type { Rule } from '../runtime/rule.ts';

/** Gives `instead` wherever the rule would have acted. It runs the rule, whose conditions say what it leaves alone. */
export function unlessSkipped(rule: Rule, instead: Outcome): Rule['run'] {
  return (scope) => {
    const outcomes = [rule.run(scope) ?? []].flat();
    return outcomes.every(({ status }) => status === 'skip') ? outcomes : instead;
  };
}
