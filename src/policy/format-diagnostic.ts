import type { JsonPath } from '../values/json.ts';
import type { Diagnostic } from './document.ts';
import { locateDiagnostic, type Position } from './position.ts';

/** A longer line, such as minified JSON, is shown only around the fault. */
const MAX_SHOWN_WIDTH = 160;

/** Formats a diagnostic for a terminal, with the line that it is about. There is no line feed at the end. */
export async function formatDiagnostic(diagnostic: Diagnostic): Promise<string> {
  const { severity, code, message, fix, document } = diagnostic;
  const label = code ? `${severity}[${code}]` : severity;
  const position = await locateDiagnostic(diagnostic);
  if (!position) {
    return printableLine(
      `${document.value.kind} ${document.value.metadata?.name}: ${label}: ${summarizeDiagnostic(diagnostic)}`,
    );
  }
  const heading = `${position.file}:${position.line}:${position.column}: ${label}: ${message}`;
  return [printableLine(heading), formatExcerpt(position), ...(fix ? [printableLine(`  fix: ${fix}`)] : [])].join('\n');
}

/** Formats a diagnostic as one line that names the field, for API responses and logs. */
export function summarizeDiagnostic({ path, message, fix }: Diagnostic): string {
  return `${path.length > 0 ? `${formatFieldPath(path)}: ` : ''}${message}${fix ? ` (${fix})` : ''}`;
}

/** Formats a path as Kubernetes does: `spec.rules[0].name`. */
export function formatFieldPath(path: JsonPath): string {
  return path.map((step, at) => (typeof step === 'number' ? `[${step}]` : at === 0 ? step : `.${step}`)).join('');
}

/** Shows a line of a file, and underlines the fault. */
export function formatExcerpt({ line, column, length, lineText }: Omit<Position, 'file' | 'range'>): string {
  const skipped = lineText.length > MAX_SHOWN_WIDTH ? Math.max(column - 1 - MAX_SHOWN_WIDTH / 2, 0) : 0;
  const shown = printableLine(lineText.slice(skipped, skipped + MAX_SHOWN_WIDTH));
  const indent = column - 1 - skipped;
  const underline = '^'.repeat(Math.max(Math.min(length, shown.length - indent), 1));
  return `  ${line} | ${shown}\n  ${' '.repeat(String(line).length)} | ${' '.repeat(indent)}${underline}`;
}

/** Text from a file must not move the cursor or start a line of its own. */
export function printableLine(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ');
}
