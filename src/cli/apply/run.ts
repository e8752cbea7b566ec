import type { Result } from '../../engine/evaluation.ts';
import { reportRow, type ReportRow } from '../../engine/report.ts';
import { judge } from '../../offline/judge.ts';
import type { ApplyFlags } from '../commands/apply.ts';
import { clearProgress, counted, Output, showProgress } from '../terminal.ts';
import { readBaseline } from './baseline.ts';
import { openInputs } from './inputs.ts';
import type { Printer, Run, Totals } from './printer.ts';

type PrinterModule = { createPrinter(run: Run): Printer };

/** The first whose test holds is used. */
const PRINTERS: [test: (flags: ApplyFlags) => unknown, load: () => Promise<PrinterModule>][] = [
  [({ outputFormat }) => outputFormat === 'html', () => import('./print-html.ts')],
  [({ outputFormat }) => /sarif|junit|github/.test(outputFormat ?? ''), () => import('./print-findings.ts')],
  [
    (flags) => flags.policyReport || (flags.outputFormat && !flags.generateExceptions),
    () => import('./print-report.ts'),
  ],
  [(flags) => flags.generateExceptions, () => import('./print-exceptions.ts')],
  [(flags) => flags.table, () => import('./print-table.ts')],
  [(flags) => flags.explain, () => import('./print-explanation.ts')],
  [() => true, () => import('./print-text.ts')],
];

/** Gives the exit status. */
export async function apply(policies: readonly string[], flags: ApplyFlags): Promise<number> {
  const isKnown = flags.baseline ? await readBaseline(flags.baseline) : undefined;
  const {
    courts: [court],
    subjects,
    count,
  } = await openInputs([policies], flags);
  const run: Run = { flags, court, count, output: new Output() };
  const modules = [
    PRINTERS.find(([test]) => test(flags))?.[1](),
    flags.output ? import('./write-resources.ts') : undefined,
  ];
  const printers = (await Promise.all(modules)).flatMap((module) => module?.createPrinter(run) ?? []);
  const [totals, fresh] = [noResults(), noResults()];
  let judged = 0;
  for await (const subject of subjects) {
    const judgement = await judge(court, subject);
    const entries = judgement.results.map((result) => {
      const row = rowOf(result, flags);
      const known = isKnown?.(row, subject) ?? false;
      totals[row.result]++;
      if (!known) fresh[row.result]++;
      return { result, row, known };
    });
    for (const printer of printers) await printer.add(judgement, entries);
    await run.output.drained();
    judged++;
    showProgress(() => `${judged}${count ? ` of ${count}` : ''} resources`);
  }
  clearProgress();
  for (const printer of printers) await printer.end(totals);
  run.output.flush();

  const failures = fresh.fail + fresh.error;
  if (isKnown)
    console.error(
      `${counted(failures, 'new violation')}, and ${totals.fail + totals.error - failures} in the baseline`,
    );
  if (Object.values(totals).every((total) => total === 0)) console.error('warning: no rule matched any resource');
  if (flags.showPerformance) console.error(`${counted(judged, 'resource')} in ${Math.round(performance.now())} ms`);
  if (failures > 0) return 1;
  return fresh.warn > 0 || (flags.warnNoPass && totals.pass === 0) ? (flags.warnExitCode ?? 0) : 0;
}

function noResults(): Totals {
  return { pass: 0, fail: 0, warn: 0, error: 0, skip: 0 };
}

function rowOf(result: Result, { auditWarn }: ApplyFlags): ReportRow {
  const row = reportRow(result);
  return auditWarn && row.result === 'fail' && !result.actions.deny ? { ...row, result: 'warn' } : row;
}
