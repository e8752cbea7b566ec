import type { Evaluation } from '../../engine/evaluation.ts';
import { reportRow } from '../../engine/report.ts';
import { formatFieldPath } from '../../policy/format-diagnostic.ts';
import type { Status, Violation } from '../../runtime/outcome.ts';
import type { Policy, Rule } from '../../runtime/rule.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import { formatValue } from './differences.ts';
import { groupBy } from '../../values/group-by.ts';

export interface Explanation {
  readonly policy: Policy;
  readonly rule: Rule;
  readonly steps: readonly TraceEvent[];
  /** This is empty if the rule did not match. */
  readonly verdicts: readonly { status: Status; message: string; violations: readonly Violation[] }[];
}

/** Joins each rule's trace with its results. The set must have been compiled with `trace: true`. */
export function explain({ traces, results }: Evaluation): Explanation[] {
  const resultsOf = groupBy(results, ({ rule }) => rule);
  const all = traces.map(({ policy, rule, events }) => ({
    policy,
    rule,
    steps: events,
    verdicts: (resultsOf.get(rule) ?? []).map((result) => {
      const { result: status, message } = reportRow(result);
      return { status, message, violations: result.outcome.violations ?? [] };
    }),
  }));
  // A rule and its variants for Pod controllers are one rule to the author, so only the one that matters is kept.
  const ofPolicy = groupBy(all, ({ policy }) => policy);
  const variantsOf = new Map(
    [...ofPolicy].map(([policy, rules]) => [policy, groupBy(rules, ({ rule }) => rule.path.join())]),
  );
  return all.filter((one) => {
    if (one.verdicts.length > 0) return true;
    const variants = variantsOf.get(one.policy)?.get(one.rule.path.join()) ?? [one];
    if (variants.some(({ verdicts }) => verdicts.length > 0)) return false;
    const progress = ({ steps }: Explanation): number => steps.filter(({ held }) => held).length;
    return one === variants.reduce((best, other) => (progress(other) > progress(best) ? other : best));
  });
}

export function formatStep({ step, held, text, values = {} }: TraceEvent): string[] {
  return [
    `${held ? 'yes' : 'no '}  ${step}: ${text}`,
    ...Object.entries(values).map(([expression, value]) => `       ${expression} = ${formatValue(value)}`),
  ];
}

export function formatViolation({ path, found, wanted }: Violation): string {
  return `${formatFieldPath(path)}: found ${formatValue(found)}, wanted ${formatValue(wanted)}`;
}
