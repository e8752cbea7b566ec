import type { VerdictChange } from '../../offline/results/policy-change.ts';
import { groupBy } from '../../values/group-by.ts';
import { counted, printable, type Palette } from '../terminal.ts';

/** One entry of `diff`. */
export interface ResourceChange extends VerdictChange {
  readonly resource: string;
  readonly namespace: string | undefined;
  /** `Kind/name` of the resource's topmost controller, or of the resource itself. */
  readonly workload: string;
  readonly file: string | undefined;
  readonly line: number | undefined;
}

export function formatChange(
  { change, resource, file, line, details }: ResourceChange,
  palette: Palette,
  alike = 0,
): string {
  const heading = `${resource}${file ? ` (${file}:${line})` : ''}${alike > 0 ? ` and ${alike} more` : ''}`;
  const text = [heading, ...details.map((detail) => `  ${detail}`)].join('\n');
  return `${palette[change === 'newly blocked' ? 'fail' : 'warn'](change)}: ${printable(text)}\n`;
}

/** A cluster has many Pods for each workload, so those that change in the same way are listed once. */
export function formatByWorkload(changes: readonly ResourceChange[], palette: Palette): string {
  const sortedGroups = (
    items: readonly ResourceChange[],
    keyOf: (item: ResourceChange) => string,
  ): [string, ResourceChange[]][] => [...groupBy(items, keyOf)].sort(([left], [right]) => (left < right ? -1 : 1));
  let text = '';
  for (const [namespace, inNamespace] of sortedGroups(changes, (each) => each.namespace ?? '')) {
    text += `${printable(namespace ? `namespace ${namespace}` : 'cluster-wide')}\n`;
    for (const [workload, ofWorkload] of sortedGroups(inNamespace, (each) => each.workload)) {
      text += `  ${printable(workload)}\n`;
      for (const [first, ...others] of groupBy(ofWorkload, ({ change, details }) =>
        [change, ...details].join('\n'),
      ).values()) {
        text += formatChange(first as ResourceChange, palette, others.length).replace(/^(?=.)/gm, '    ');
      }
    }
  }
  return text;
}

export function summarizeChanges(changes: readonly ResourceChange[], judged: number): string {
  const counts = Array.from(
    groupBy(changes, ({ change }) => change),
    ([change, all]) => `${all.length} ${change}`,
  );
  return `${counted(judged, 'resource')}: ${counts.join(', ') || 'no change'}`;
}
