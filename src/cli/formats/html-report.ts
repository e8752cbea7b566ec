import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { PageRow, PageSummary } from './html-report-data.ts';

/** The build writes these beside the command line's own script. */
const asset = (name: string): string => readFileSync(new URL(`report-page/${name}`, import.meta.url), 'utf8');
const allowed = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
const embed = (data: unknown): string => JSON.stringify(data).replaceAll('<', '\\u003c');

/**
 * One page that fetches nothing, given in pieces so that a large one is never held whole. Results go in as JSON, and
 * reach the page only as text nodes.
 */
export function* formatHtmlReport(summary: PageSummary, rows: Iterable<PageRow>): Generator<string> {
  const [script, style] = [asset('main.js'), asset('style.css')];
  yield `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${allowed(script)}; style-src ${allowed(style)}">
<title>Policy report</title>
<style>${style}</style>
${asset('body.html')}
<script id="data" type="application/json">{"summary":${embed(summary)},"rows":[`;
  let separator = '';
  for (const row of rows) {
    yield separator + embed(row);
    separator = ',\n';
  }
  yield `]}</script>
<script>${script}</script>
</html>
`;
}
