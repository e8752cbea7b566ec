// `thyra report` has src/report read and summarize each cluster, and prints the result in the chosen format.
import { refuse } from '../../offline/input/input-error.ts';
import { readReport, type Report } from '../../report/report.ts';
import type { ReportFlags } from './flags.ts';
import { clearProgress, Output, showProgressBar } from '../terminal.ts';

type Format = { format(report: Report, flags: ReportFlags): Iterable<string> };

const FORMATS: Record<ReportFlags['outputFormat'], () => Promise<Format>> = {
  table: () => import('../formats/report/table.ts'),
  json: () => import('../formats/report/json.ts'),
  csv: () => import('../formats/report/csv.ts'),
  html: () => import('../formats/report/html.ts'),
};

/** Gives the exit status. A cluster that cannot be read is named, and the others are still shown. */
export async function report(flags: ReportFlags): Promise<number> {
  if (flags.outputFormat === 'csv' && (flags.show?.length ?? 0) > 1)
    refuse('CSV holds one table: give --show one part');
  const onProgress = process.stderr.isTTY ? showProgressBar : undefined;
  // The HTML page always holds the failures.
  const parts = flags.outputFormat === 'html' ? flags.show?.concat('failures') : flags.show;
  const state = await readReport({ ...flags, parts, contexts: flags.context, onProgress });
  clearProgress();
  if (state.clusters.length > 0) {
    const output = new Output();
    for (const piece of (await FORMATS[flags.outputFormat]()).format(state, flags)) {
      output.write(piece);
      await output.drained();
    }
    output.flush();
  }
  for (const warning of state.warnings) console.error(`warning: ${warning}`);
  for (const error of state.errors) console.error(`error: ${error}`);
  if (state.errors.length > 0) return 2;
  if (flags.show && !flags.show.includes('failures')) return 0;
  const { resources, results } = state.failures.summary;
  if (resources === 0) {
    const isFiltered = flags.namespace ?? flags.policy ?? flags.severity ?? flags.workload;
    refuse(isFiltered ? 'no stored result passes these filters' : 'there are no stored results, so nothing is known');
  }
  return results.fail + results.error > 0 ? 1 : 0;
}
