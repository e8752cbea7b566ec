import { createHash } from 'node:crypto';
import type { Status } from '../../runtime/outcome.ts';
import { SCRIPT, STYLE } from './html-report-assets.ts';

export type ReportLine = [
  status: Status,
  policy: string,
  rule: string,
  severity: string,
  resource: string,
  place: string,
  message: string,
];

/** One page that fetches nothing. Results go in as JSON, and reach the page only as text nodes. */
export function formatHtmlReport(lines: readonly ReportLine[]): string {
  const allowed = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${allowed(SCRIPT)}; style-src ${allowed(STYLE)}">
<title>Policy report</title>
<style>${STYLE}</style>
<h1>Policy report</h1>
<p id="summary"></p>
<noscript>This report needs JavaScript to show its results.</noscript>
<h2>Results by policy</h2>
<div id="chart"></div>
<h2>Results</h2>
<div id="filters">
  <fieldset id="statuses"><legend>Status</legend></fieldset>
  <label>Policy <select id="policy"><option value="">All</option></select></label>
  <label>Search <input id="search" type="search" placeholder="any text"></label>
</div>
<p id="shown" role="status"></p>
<table>
  <thead><tr><th>Status</th><th>Policy and rule</th><th>Resource</th><th>Message</th></tr></thead>
  <tbody id="rows"></tbody>
</table>
<button id="more" hidden>Show more</button>
<script id="data" type="application/json">${JSON.stringify(lines).replaceAll('<', '\\u003c')}</script>
<script>${SCRIPT}</script>
</html>
`;
}
