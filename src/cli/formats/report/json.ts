import type { Report } from '../../../report/report.ts';
import type { ReportFlags } from '../../report/flags.ts';
import { isShown } from './sections.ts';

export function* format(report: Report, flags: ReportFlags): Generator<string> {
  const { createdAt, clusters, warnings, errors, failures, exceptions, notReady, stuck, enforceable, notEnforceable } =
    report;
  const { summary, byPolicy, byNamespace, bySeverity } = failures;
  const head = JSON.stringify({
    createdAt,
    clusters,
    warnings,
    errors,
    ...(isShown('exceptions', flags) && { exceptions }),
    ...(isShown('not-ready', flags) && { notReady }),
    ...(isShown('stuck', flags) && { stuck }),
    ...(isShown('audit', flags) && { enforceable, notEnforceable }),
    ...(isShown('failures', flags) && { summary, byPolicy, byNamespace, bySeverity }),
  });
  if (!isShown('failures', flags)) return yield `${head}\n`;
  // A large cluster's failures are written one at a time.
  yield `${head.slice(0, -1)},"failures":[`;
  let separator = '\n';
  for (const failure of failures.all()) {
    yield separator + JSON.stringify(failure);
    separator = ',\n';
  }
  yield ']}\n';
}
