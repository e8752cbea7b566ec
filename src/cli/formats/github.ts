import { isProblem, type Finding } from './finding.ts';

/** The workflow commands that GitHub Actions shows beside the lines of a pull request. */
export function formatAnnotations(findings: readonly Finding[]): string {
  return findings
    .filter(isProblem)
    .map(({ level, check, subject, message, position }) => {
      const place = position && { file: position.file, line: position.line, col: position.column };
      const properties = Object.entries({ ...place, title: check })
        .map(([name, value]) => `${name}=${String(value).replace(/[%\r\n:,]/g, encodeURIComponent)}`)
        .join(',');
      return `::${level} ${properties}::${`${subject}: ${message}`.replace(/[%\r\n]/g, encodeURIComponent)}\n`;
    })
    .join('');
}
