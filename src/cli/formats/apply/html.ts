import { formatHtmlReport, type ReportLine } from '../html-report.ts';
import { findingOf } from './findings.ts';
import { formatTotals, type Printer, type PrintContext } from './printer.ts';

export function createPrinter({ output }: PrintContext): Printer {
  const lines: ReportLine[] = [];
  return {
    async add({ subject }, entries) {
      for (const entry of entries) {
        const { policy, rule = '', result, severity = '' } = entry.row;
        const { subject: resource, message, position } = await findingOf(subject, entry);
        const place = position ? `${position.file}:${position.line}` : '';
        lines.push([result, policy, rule, severity, resource, place, result === 'pass' ? '' : message]);
      }
    },
    end(totals) {
      output.write(formatHtmlReport(lines));
      console.error(formatTotals(totals));
    },
  };
}
