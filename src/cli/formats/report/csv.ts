import { stringify } from 'csv-stringify/sync';
import type { WorkloadFailure } from '../../../report/failures.ts';
import type { Report } from '../../../report/report.ts';
import type { ReportFlags } from '../../report/flags.ts';
import { isShown, sectionsOf } from './sections.ts';

const COLUMNS: (keyof WorkloadFailure)[] = [
  'cluster',
  'namespace',
  'kind',
  'name',
  'policy',
  'rule',
  'result',
  'severity',
  'category',
  'resources',
  'message',
];

// A spreadsheet would run a cell that starts with `=`, and whoever writes a resource can put text in a message.
const OPTIONS = { escape_formulas: true, quoted_match: /[\r\n]/ };

/** CSV holds one table: the failures, or else the first table of the part that `--show` names. */
export function* format(report: Report, flags: ReportFlags): Generator<string> {
  if (isShown('failures', flags)) {
    yield stringify([COLUMNS]);
    for (const failures of report.failures.byWorkload()) yield stringify(failures, { ...OPTIONS, columns: COLUMNS });
    return;
  }
  const [{ headings = [], rows = [] } = {}] = sectionsOf(report, flags);
  yield stringify([headings.map((heading) => heading.toLowerCase()), ...rows], OPTIONS);
}
