import type { Diagnostic } from '../../policy/document.ts';
import { formatDiagnostic, formatFieldPath } from '../../policy/format-diagnostic.ts';
import { locateDiagnostic } from '../../policy/position.ts';
import { FINDING_FORMATS } from './finding-formats.ts';
import { findingOf } from './finding.ts';

export type DiagnosticFormat = 'text' | 'json' | keyof typeof FINDING_FORMATS;

/** The output of `lint`. */
export async function formatDiagnostics(diagnostics: readonly Diagnostic[], name: DiagnosticFormat): Promise<string> {
  if (name === 'text')
    return (await Promise.all(diagnostics.map(formatDiagnostic))).map((text) => `${text}\n\n`).join('');
  if (name === 'json') return `${JSON.stringify(await Promise.all(diagnostics.map(toRecord)), null, 2)}\n`;
  return FINDING_FORMATS[name](await Promise.all(diagnostics.map(findingOf)));
}

async function toRecord(diagnostic: Diagnostic): Promise<object> {
  const { code, severity, message, fix, path, document } = diagnostic;
  const { file, line, column, length } = (await locateDiagnostic(diagnostic)) ?? {};
  const { kind, metadata } = document.value;
  return {
    code,
    severity,
    message,
    fix,
    kind,
    name: metadata?.name,
    field: formatFieldPath(path),
    file,
    line,
    column,
    length,
  };
}
