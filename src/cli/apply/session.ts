import type { Result } from '../../engine/evaluation.ts';
import { reportRow, type ReportRow } from '../../engine/report.ts';
import type { Judgement } from '../../offline/judge.ts';
import type { Source } from '../../offline/input/source.ts';
import type { ApplyFlags } from '../commands/apply.ts';
import { readSources, type Reader } from '../../io/files/read.ts';
import { Output } from '../terminal.ts';
import { readBaseline } from './baseline.ts';
import { openInputs, type Inputs } from './inputs.ts';
import type { PrintedResult, Printer, PrintContext } from '../formats/apply/printer.ts';
import { emptyScore, type Score } from './score.ts';

type PrinterModule = { createPrinter(run: PrintContext): Printer };

/** The first whose test holds is used. */
const PRINTERS: [test: (flags: ApplyFlags) => unknown, load: () => Promise<PrinterModule>][] = [
  [({ outputFormat }) => outputFormat === 'html', () => import('../formats/apply/html.ts')],
  [({ outputFormat }) => /sarif|junit|github/.test(outputFormat ?? ''), () => import('../formats/apply/findings.ts')],
  [
    (flags) => flags.policyReport || (flags.outputFormat && !flags.generateExceptions),
    () => import('../formats/apply/report.ts'),
  ],
  [(flags) => flags.generateExceptions, () => import('../formats/apply/exceptions.ts')],
  [(flags) => flags.table, () => import('../formats/apply/table.ts')],
  [(flags) => flags.explain, () => import('../formats/apply/explanation.ts')],
  [() => true, () => import('../formats/apply/text.ts')],
];

/** All that a run took from its surroundings, from which another thread can set up the very same run. */
export interface ApplyInputs {
  readonly startedAt: number;
  readonly sources: Map<string, Source[]>;
}

/** One run of `apply`, ready to judge. */
export interface Session extends Pick<Inputs<[]>, 'subjects' | 'subjectsBetween'> {
  readonly applyInputs: ApplyInputs;
  readonly run: PrintContext;
  readonly printers: readonly Printer[];
  readonly score: Score;
  /** Also counts them in `score`. */
  entriesOf(judgement: Judgement, score: Score): PrintedResult[];
}

export async function openSession(
  policies: readonly string[],
  flags: ApplyFlags,
  applyInputs: ApplyInputs = { startedAt: Date.now(), sources: new Map() },
): Promise<Session> {
  const read = remembering(applyInputs.sources);
  const isKnown = flags.baseline ? await readBaseline(flags.baseline, read) : undefined;
  const { contexts, count, subjects, subjectsBetween } = await openInputs([policies], flags, read);
  const run: PrintContext = {
    policyPaths: policies,
    flags,
    offline: contexts[0],
    count,
    startedAt: applyInputs.startedAt,
    output: new Output(),
  };
  const modules = [
    PRINTERS.find(([test]) => test(flags))?.[1](),
    flags.output ? import('../formats/apply/resources.ts') : undefined,
  ];
  const printers = (await Promise.all(modules)).flatMap((module) => module?.createPrinter(run) ?? []);
  const entriesOf: Session['entriesOf'] = ({ results, subject }, score) => {
    score.judged++;
    return results.map((result) => {
      const row = rowOf(result, flags);
      const known = isKnown?.(row, subject) ?? false;
      score.totals[row.result]++;
      if (!known) score.fresh[row.result]++;
      return { result, row, known };
    });
  };
  return { applyInputs, run, printers, score: emptyScore(), subjects, subjectsBetween, entriesOf };
}

function remembering(known: ApplyInputs['sources']): Reader {
  return async (paths, remote) => {
    const key = paths.join('\0');
    const sources = known.get(key) ?? (await readSources(paths, remote));
    known.set(key, sources);
    return sources;
  };
}

function rowOf(result: Result, { auditWarn }: ApplyFlags): ReportRow {
  const row = reportRow(result);
  return auditWarn && row.result === 'fail' && !result.actions.deny ? { ...row, result: 'warn' } : row;
}
