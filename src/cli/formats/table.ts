import { printable, type Paint } from '../terminal.ts';

type Cells = readonly string[];

/** `colour` is given each cell already padded, with the heading of its column. */
export function formatTable(
  headings: Cells,
  rows: readonly Cells[],
  colour?: (heading: string, cell: string) => Paint | undefined,
): string {
  const lines = [headings, ...rows].map((cells) => cells.map(onOneLine));
  const widths = headings.map((_, at) => lines.reduce((most, cells) => Math.max(most, cells[at]?.length ?? 0), 0));
  const rule = `│${widths.map((width) => '─'.repeat(width + 2)).join('│')}│\n`;
  const [head, ...body] = lines.map((cells) => {
    const shown = cells.map((cell, at) => (colour?.(headings[at] ?? '', cell) ?? String)(cell.padEnd(widths[at] ?? 0)));
    return `│ ${shown.join(' │ ')} │\n`;
  });
  return rule + head + rule + body.join('') + rule;
}

function onOneLine(cell: string): string {
  return cell.includes('\n') ? printable(cell).replaceAll('\n', ' ') : printable(cell);
}

export function formatMarkdownTable(headings: Cells, rows: readonly Cells[]): string {
  const escape = (cell: string): string =>
    printable(cell)
      .replace(/[\\`*_[\]<>|&]/g, '\\$&')
      .replaceAll('\n', '<br>');
  const line = (cells: Cells): string => `| ${cells.map(escape).join(' | ')} |\n`;
  return `${line(headings)}|${'----|'.repeat(headings.length)}\n${rows.map(line).join('')}`;
}
