import { formatViolation } from '../../../offline/results/explanation.ts';
import { subjectLabel, type Subject } from '../../../offline/input/subject.ts';
import { locate } from '../../../policy/position.ts';
import { FINDING_FORMATS } from '../finding-formats.ts';
import type { Finding } from '../finding.ts';
import {
  formatTotals,
  isNewProblem,
  positionOf,
  ruleLabel,
  violationsOf,
  type PrintedResult,
  type Printer,
  type PrintContext,
} from './printer.ts';

const LEVELS = { pass: 'pass', skip: 'skip', warn: 'warning', fail: 'error', error: 'error' } as const;

export function createPrinter({ flags, output }: PrintContext): Printer {
  const format = flags.outputFormat as keyof typeof FINDING_FORMATS;
  const findings: Finding[] = [];
  return {
    async add({ subject }, entries) {
      for (const entry of format === 'junit' ? entries : entries.filter(isNewProblem))
        findings.push(await findingOf(subject, entry));
    },
    async end(totals) {
      output.write(await FINDING_FORMATS[format](findings));
      console.error(formatTotals(totals));
    },
  };
}

export async function findingOf(subject: Subject, entry: PrintedResult): Promise<Finding> {
  const { row, result, known } = entry;
  const { origin } = result.policy.document;
  const isInRepository =
    subject.origin?.template ?? (subject.origin && !/^(?:<stdin>|https?:)/.test(subject.origin.file));
  return {
    check: ruleLabel(row),
    subject: subjectLabel(subject),
    level: known ? 'skip' : LEVELS[row.result],
    message: [
      (known ? 'in the baseline: ' : '') + row.message,
      ...violationsOf(subject, result).map(formatViolation),
    ].join('\n'),
    description: result.policy.document.value.metadata?.annotations?.['policies.kyverno.io/description']?.toString(),
    severity: row.severity,
    rulePosition: isNewProblem(entry) && origin && !isInRepository ? await locate(origin, result.rule.path) : undefined,
    position: isNewProblem(entry) ? await positionOf(subject, result) : undefined,
  };
}
