import type { WorkloadFailure, Failures, Ranked } from '../../../report/failures.ts';
import type { Report } from '../../../report/report.ts';
import { someOf } from '../../../values/text/some-of.ts';
import type { ReportFlags } from '../../report/flags.ts';
import { counted } from '../../terminal.ts';
import type { Section } from '../html-report-data.ts';
import { formatTable } from '../table.ts';
import { isShown, sectionsOf } from './sections.ts';

const MAX_NAMED_POLICIES = 3;

export function* format(report: Report, flags: ReportFlags): Generator<string> {
  const limit = flags.limit || Infinity;
  const print = ({ title, headings, rows }: Section, total = rows.length): string => {
    if (total === 0) return `${title}: none\n\n`;
    const rest = total > limit ? `and ${total - limit} more; --limit 0 shows all\n` : '';
    const upper = headings.map((heading) => heading.toUpperCase());
    return `${title}\n${formatTable(upper, rows.slice(0, limit))}${rest}\n`;
  };
  const { failures, clusters } = report;
  if (isShown('failures', flags)) {
    yield `${headline(failures)}\n\n`;
    if (failures.summary.failures > 0) {
      yield print(ranking('Policy', failures.byPolicy));
      yield print(ranking('Namespace', failures.byNamespace));
      yield print(ranking('Severity', failures.bySeverity));
      const place = ({ cluster, namespace, kind, name }: WorkloadFailure): string[] => [
        ...(clusters.length > 1 ? [cluster] : []),
        namespace,
        `${kind}/${name}`,
      ];
      const headings = [...(clusters.length > 1 ? ['Cluster'] : []), 'Namespace', 'Workload', 'Severity'];
      if (flags.detailedResults) {
        const rows = first(failures.all(), limit).map((failure) => {
          const { severity, policy, rule, result, message } = failure;
          return [...place(failure), severity, rule ? `${policy}/${rule}` : policy, result, message];
        });
        yield print(
          { title: 'Failures', headings: [...headings, 'Rule', 'Result', 'Message'], rows },
          failures.summary.failures,
        );
      } else {
        const rows = first(failures.byWorkload(), limit).map((own) => {
          const worst = own[0] as WorkloadFailure;
          return [...place(worst), worst.severity, String(own.length), policiesOf(own)];
        });
        yield print(
          { title: 'Failures by workload', headings: [...headings, 'Failures', 'Policies'], rows },
          failures.summary.failingWorkloads,
        );
      }
    }
  }
  for (const section of sectionsOf(report, flags)) yield print(section);
}

function headline({ summary: { workloads, failingWorkloads, failures, resources, results } }: Failures): string {
  if (resources === 0) return 'No stored results.';
  const counts = Object.entries(results).map(([result, count]) => `${result}: ${count}`);
  return [
    `${failingWorkloads} of ${counted(workloads, 'workload')} ${failingWorkloads === 1 ? 'fails' : 'fail'}, with ${counted(failures, 'failure')}.`,
    `Stored results of ${counted(resources, 'resource')}: ${counts.join(', ')}`,
  ].join('\n');
}

function ranking(heading: string, ranked: readonly Ranked[]): Section {
  return {
    title: `Failures by ${heading.toLowerCase()}`,
    headings: [heading, 'Failures', 'Workloads'],
    rows: ranked.map(({ name, failures, workloads }) => [name, String(failures), String(workloads)]),
  };
}

function policiesOf(failures: readonly WorkloadFailure[]): string {
  return someOf([...new Set(failures.map(({ policy }) => policy))], MAX_NAMED_POLICIES);
}

function first<Item>(items: Iterable<Item>, limit: number): Item[] {
  const taken: Item[] = [];
  for (const item of items) if (taken.push(item) >= limit) break;
  return taken;
}
