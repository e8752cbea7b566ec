import type { Result } from '../../engine/evaluation.ts';
import { reportRow, type ReportRow } from '../../engine/report.ts';
import type { Judgement, OfflineContext } from '../../offline/judge.ts';
import type { Source } from '../../offline/input/source.ts';
import type { ApplyFlags } from './flags.ts';
import { readInputs, type InputReader } from '../../io/files/inputs.ts';
import { Output } from '../terminal.ts';
import { readBaseline } from './baseline.ts';
import { openInputs, type LoadedInputs } from './inputs.ts';
import type { PrintedResult, Printer, PrintContext } from '../formats/apply/printer.ts';
import { createPrinters } from '../formats/apply/printers.ts';
import { emptyScore, type Score } from './score.ts';

/** What a run has read. Another thread can set up the same run from it. */
export interface ApplyInputs {
  readonly startedAt: number;
  readonly sources: Map<string, Source[]>;
}

/** One run of `apply`, ready to judge. */
export interface ApplySession extends Pick<LoadedInputs, 'subjects' | 'subjectsBetween'> {
  readonly applyInputs: ApplyInputs;
  readonly run: PrintContext;
  readonly printers: readonly Printer[];
  readonly score: Score;
  /** Turns a judgement into results to print, and counts them in `score`. */
  tally(judgement: Judgement, score: Score): PrintedResult[];
}

export async function openSession(
  policies: readonly string[],
  flags: ApplyFlags,
  applyInputs: ApplyInputs = { startedAt: Date.now(), sources: new Map() },
): Promise<ApplySession> {
  const read = remembering(applyInputs.sources);
  const isKnown = flags.baseline ? await readBaseline(flags.baseline, read) : undefined;
  const { contexts, count, subjects, subjectsBetween } = await openInputs(
    [{ paths: policies, onCluster: policies.length === 0 }],
    flags,
    read,
  );
  const run: PrintContext = {
    policyPaths: policies,
    flags,
    offline: contexts[0] as OfflineContext,
    count,
    startedAt: applyInputs.startedAt,
    output: new Output(),
  };
  const printers = await createPrinters(run);
  const tally: ApplySession['tally'] = ({ results, subject }, score) => {
    score.judged++;
    return results.map((result) => {
      const row = rowOf(result, flags);
      const known = isKnown?.(row, subject) ?? false;
      score.totals[row.result]++;
      if (!known) score.beyondBaseline[row.result]++;
      return { result, row, known };
    });
  };
  return { applyInputs, run, printers, score: emptyScore(), subjects, subjectsBetween, tally };
}

function remembering(known: ApplyInputs['sources']): InputReader {
  return async (paths, options) => {
    const key = [Boolean(options?.manifests), ...paths].join('\0');
    const sources = known.get(key) ?? (await readInputs(paths, options));
    known.set(key, sources);
    return sources;
  };
}

function rowOf(result: Result, { auditWarn }: ApplyFlags): ReportRow {
  const row = reportRow(result);
  return auditWarn && row.result === 'fail' && !result.actions.deny ? { ...row, result: 'warn' } : row;
}
