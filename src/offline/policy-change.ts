import type { Result } from '../engine/evaluation.ts';
import { reportRow } from '../engine/report.ts';
import type { JsonObject } from '../values/json.ts';
import { differences, formatDifference } from './differences.ts';
import type { Judgement } from './judge.ts';
import { generatedBy, withoutControllerLabels } from './products.ts';
import { rowLabel } from './suite/row.ts';

export interface Change {
  readonly change:
    | 'newly blocked'
    | 'newly allowed'
    | 'newly reported'
    | 'no longer reported'
    | 'mutated differently'
    | 'generates differently';
  readonly details: readonly string[];
}

/** How two sets of policies differ on one subject. A renamed rule changes its reports, and not what is blocked. */
export function changesBetween(before: Judgement, after: Judgement): Change[] {
  const blocks = ({ actions }: Result): boolean => actions.deny;
  const reports = ({ outcome }: Result): boolean => outcome.status === 'fail' || outcome.status === 'error';
  const onlyIn = (one: Judgement, other: Judgement): Result[] => {
    const known = new Set(other.results.filter(reports).map(nameOf));
    return one.results.filter((result) => reports(result) && !known.has(nameOf(result)));
  };
  const [wasBlocked, isBlocked] = [before.results.some(blocks), after.results.some(blocks)];
  const blocking = isBlocked && !wasBlocked ? after.results.filter(blocks) : [];
  const released = wasBlocked && !isBlocked ? before.results.filter(blocks) : [];
  const fields = (left: JsonObject | undefined, right: JsonObject | undefined): string[] =>
    differences(left, right).map((difference) => formatDifference(difference, 'was', 'now'));
  const changes: Change[] = [
    { change: 'newly blocked', details: blocking.map(describe) },
    { change: 'newly allowed', details: released.map(describe) },
    {
      change: 'newly reported',
      details: onlyIn(after, before)
        .filter((each) => !blocking.includes(each))
        .map(describe),
    },
    {
      change: 'no longer reported',
      details: onlyIn(before, after)
        .filter((each) => !released.includes(each))
        .map(describe),
    },
    {
      change: 'mutated differently',
      details: [...fields(before.patched, after.patched), ...fields(targetsOf(before), targetsOf(after))],
    },
    { change: 'generates differently', details: fields(generatedIn(before), generatedIn(after)) },
  ];
  return changes.filter(({ details }) => details.length > 0);
}

function nameOf(result: Result): string {
  const { policy, rule } = reportRow(result);
  return rule ? `${policy}/${rule}` : policy;
}

function describe(result: Result): string {
  return `${nameOf(result)}: ${reportRow(result).message}`;
}

function targetsOf({ results }: Judgement): JsonObject {
  return Object.fromEntries(
    results.flatMap(({ outcome: { target } }) => (target ? [[rowLabel(target.before), target.after]] : [])),
  );
}

function generatedIn({ results }: Judgement): JsonObject {
  return Object.fromEntries(
    results
      .flatMap(generatedBy)
      .map(withoutControllerLabels)
      .map((resource) => [rowLabel(resource), resource]),
  );
}
