// The parts of a report beside its failures, as tables that the terminal, CSV and HTML formats share.
import type { InCluster, Report, ReportPart } from '../../../report/report.ts';
import type { ReportFlags } from '../../report/flags.ts';
import type { Section } from '../html-report-data.ts';

export function isShown(part: ReportPart, { show }: ReportFlags): boolean {
  return show?.includes(part) ?? true;
}

export function sectionsOf(report: Report, flags: ReportFlags): Section[] {
  const several = report.clusters.length > 1;
  const section = <Row>(
    title: string,
    rows: readonly InCluster<Row>[],
    columns: Record<string, (row: Row) => unknown>,
  ): Section => ({
    title,
    headings: [...(several ? ['Cluster'] : []), ...Object.keys(columns)],
    rows: rows.map((row) => [
      ...(several ? [row.cluster] : []),
      ...Object.values(columns).map((cell) => String(cell(row))),
    ]),
  });
  const named = { Policy: ({ policy }: { policy: string }) => policy, Kind: ({ kind }: { kind: string }) => kind };
  const sections: [ReportPart, Section][] = [
    [
      'exceptions',
      section('Exceptions', report.exceptions, {
        Exception: ({ exception }) => exception,
        Lifts: ({ lifts, limitedTo }) =>
          lifts.join(', ') + (limitedTo.length > 0 ? ` (only ${limitedTo.join(', ')})` : ''),
        Results: ({ results }) => results,
        Ends: ({ ends }) => ends ?? 'never',
        State: ({ state }) => state,
      }),
    ],
    [
      'not-ready',
      section('Policies that are not Ready', report.notReady, { ...named, Reason: ({ reason }) => reason }),
    ],
    [
      'stuck',
      section('Background work that is stuck', report.stuck, {
        Policy: ({ policy }) => policy,
        Work: ({ type }) => type,
        Trigger: ({ trigger }) => trigger,
        Since: ({ since }) => since,
        Attempts: ({ attempts }) => attempts,
        Reason: ({ reason }) => reason,
      }),
    ],
    [
      'audit',
      section('Audit policies that could be enforced today', report.enforceable, {
        ...named,
        Passed: ({ passed }) => passed,
      }),
    ],
    [
      'audit',
      section('Audit policies that might block something', report.notEnforceable, {
        ...named,
        Reason: ({ obstacle }) => obstacle,
      }),
    ],
  ];
  return sections.flatMap(([part, each]) => (isShown(part, flags) ? each : []));
}
