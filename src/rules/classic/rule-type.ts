import type { ClassicPolicy, ClassicRule } from '../../policy/types.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Rule } from '../../runtime/rule.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { Context } from './variables/context.ts';

/** What a type of rule adds to the match, context, preconditions and exceptions that all classic rules share. */
export interface RuleBody extends Pick<
  Rule,
  'phase' | 'actions' | 'audits' | 'pins' | 'shortcut' | 'allowExistingViolations' | 'work'
> {
  /** The rule handles these operations where its match block names none. */
  readonly operations: Rule['targets'][number]['operations'];
  /** `context` has the rule's context entries, and its `scope` the request. */
  run(context: Context): Outcome | readonly Outcome[] | undefined;
}

/** Gives nothing for a rule of another type. `location` is the rule. */
export type RuleType = (rule: ClassicRule, policy: ClassicPolicy, location: SourceLocation) => readonly RuleBody[];
