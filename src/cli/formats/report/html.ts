import type { Report } from '../../../report/report.ts';
import type { ReportFlags } from '../../report/flags.ts';
import type { PageRow, PageSummary } from '../html-report-data.ts';
import { formatHtmlReport } from '../html-report.ts';
import { sectionsOf } from './sections.ts';

export function format(report: Report, flags: ReportFlags): Iterable<string> {
  const { workloads, results } = report.failures.summary;
  const { namespace, policy, severity, workload } = flags;
  const inputs = {
    Clusters: report.clusters,
    Namespaces: namespace,
    Policies: policy,
    Severities: severity,
    Workloads: workload,
  };
  const summary: PageSummary = {
    createdAt: report.createdAt,
    inputs: Object.entries(inputs).flatMap(([label, names]) => (names ? [[label, names.join(', ')] as const] : [])),
    unit: 'workload',
    resources: workloads,
    checkedResources: workloads,
    unlistedResults: results.pass + results.skip,
    warnings: [...report.errors, ...report.warnings],
    sections: sectionsOf(report, flags),
  };
  return formatHtmlReport(summary, rowsOf(report));
}

function* rowsOf({ failures, clusters }: Report): Generator<PageRow> {
  for (const { cluster, namespace, kind, name, policy, rule, result, severity, message, resources } of failures.all()) {
    yield {
      status: result,
      policy,
      rule,
      severity: severity || undefined,
      cluster: clusters.length > 1 ? cluster : undefined,
      namespace: namespace || undefined,
      resource: `${kind}/${name}`,
      detail: resources > 1 ? `${resources} resources` : undefined,
      message,
    };
  }
}
