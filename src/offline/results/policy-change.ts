import type { Result } from '../../engine/evaluation.ts';
import { reportRow } from '../../engine/report.ts';
import type { Resource } from '../../kube/resource.ts';
import { withoutControllerLabels } from '../../rules/classic/generate/labels.ts';
import { differences, formatDifference } from './differences.ts';
import type { Judgement } from '../judge.ts';
import { generatedBy } from './products.ts';
import { shownValue } from './secrets.ts';
import { rowLabel } from '../input/subject.ts';

export interface VerdictChange {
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
export function changesBetween(before: Judgement, after: Judgement): VerdictChange[] {
  const blocks = ({ actions }: Result): boolean => actions.deny;
  const reports = ({ outcome }: Result): boolean => outcome.status === 'fail' || outcome.status === 'error';
  const onlyIn = (one: Judgement, other: Judgement): Result[] => {
    const known = new Set(other.results.filter(reports).map(nameOf));
    return one.results.filter((result) => reports(result) && !known.has(nameOf(result)));
  };
  const [wasBlocked, isBlocked] = [before.results.some(blocks), after.results.some(blocks)];
  const blocking = isBlocked && !wasBlocked ? after.results.filter(blocks) : [];
  const released = wasBlocked && !isBlocked ? before.results.filter(blocks) : [];
  const changes: VerdictChange[] = [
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
      details: [...fieldChanges(before.patched, after.patched), ...changesAmong(targetsOf(before), targetsOf(after))],
    },
    { change: 'generates differently', details: changesAmong(generatedIn(before), generatedIn(after)) },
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

function fieldChanges(before: Resource | undefined, after: Resource | undefined): string[] {
  return differences(before, after).map(({ path, left, right }) =>
    formatDifference(
      { path, left: shownValue(before, path, left), right: shownValue(after, path, right) },
      'was',
      'now',
    ),
  );
}

function changesAmong(before: readonly Resource[], after: readonly Resource[]): string[] {
  return [...new Set([...before, ...after].map(rowLabel))].flatMap((label) => {
    const [was, now] = [before, after].map((all) => all.findLast((resource) => rowLabel(resource) === label));
    const lines =
      was && now ? fieldChanges(was, now) : [now ? 'only under the new policies' : 'only under the old policies'];
    return lines.map((line) => `${label}: ${line}`);
  });
}

function targetsOf({ results }: Judgement): Resource[] {
  return results.flatMap(({ outcome: { status, target } }) => (target && status === 'pass' ? [target.after] : []));
}

function generatedIn({ results }: Judgement): Resource[] {
  return results.flatMap(generatedBy).map(withoutControllerLabels);
}
