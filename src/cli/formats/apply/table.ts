import { subjectLabel } from '../../../offline/input/subject.ts';
import type { Status } from '../../../runtime/outcome.ts';
import { formatTable } from '../table.ts';
import { paletteFor } from '../../terminal.ts';
import { formatTotals, type Printer, type PrintContext } from './printer.ts';

export function createPrinter({ flags, output }: PrintContext): Printer {
  const headings = ['ID', 'POLICY', 'RULE', 'RESOURCE', 'RESULT', ...(flags.detailedResults ? ['MESSAGE'] : [])];
  const palette = paletteFor(flags);
  const rows: string[][] = [];
  return {
    add({ subject }, entries) {
      for (const {
        row: { policy, rule = '', result, message },
      } of entries) {
        const status = result.charAt(0).toUpperCase() + result.slice(1);
        rows.push(
          [String(rows.length + 1), policy, rule, subjectLabel(subject), status, message].slice(0, headings.length),
        );
      }
    },
    end(totals) {
      const table = formatTable(headings, rows, (heading, cell) =>
        heading === 'RESULT' ? palette[cell.toLowerCase() as Status] : undefined,
      );
      output.write(`${table}\n${formatTotals(totals)}\n`);
    },
  };
}
