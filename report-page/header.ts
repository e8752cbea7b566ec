// The parts of the page that no filter changes.
import { byId, element } from '../playground/page/elements.ts';
import type { PageRow, PageSummary, Section } from '../src/cli/formats/html-report-data.ts';
import { newProblemsIn, tally } from './rows.ts';
import { counted, formatCount } from './words.ts';

export function showHeader(summary: PageSummary, rows: readonly PageRow[]): void {
  const {
    createdAt,
    inputs,
    unit,
    resources,
    checkedResources,
    unlistedResults = 0,
    warnings = [],
    sections = [],
  } = summary;
  const counts = tally(rows);
  const problems = newProblemsIn(counts);
  const headline = byId('headline');
  if (checkedResources === 0) {
    headline.className = 'warn';
    headline.textContent = `Nothing was checked: ${resources > 0 ? `no rule matched any of ${counted(resources, unit)}` : 'there are no results'}.`;
  } else {
    const noun = counts.known > 0 ? 'new problem' : 'problem';
    const known = counts.known > 0 ? `, and ${formatCount(counts.known)} known from the baseline` : '';
    headline.className = problems > 0 ? 'fail' : 'pass';
    headline.textContent = `${problems > 0 ? counted(problems, noun) : `No ${noun}s`} in ${counted(resources, unit)}${known}.`;
    const unchecked = resources - checkedResources;
    byId('coverage').textContent = [
      unlistedResults > 0
        ? `${counted(unlistedResults, 'result')} passed or skipped, and not listed.`
        : `${counted(rows.length, 'result')} from ${counted(new Set(rows.map(({ policy }) => policy)).size, 'policy', 'policies')}.`,
      unchecked > 0 ? `No rule matched ${formatCount(unchecked)} of the resources.` : '',
    ].join(' ');
  }
  const date = `${createdAt.slice(0, 16).replace('T', ' ')} UTC`;
  byId('inputs').append(
    ...[['Date', date], ...inputs].flatMap(([label, value]) => [element('dt', '', label), element('dd', '', value)]),
  );
  byId('warnings').append(...warnings.map((warning) => element('p', 'warn', warning)));
  byId('sections').append(...sections.map(sectionView));
  byId('results').hidden = rows.length === 0;
}

function sectionView({ title, headings, rows }: Section): HTMLElement {
  const table = element(
    'table',
    '',
    element('thead', '', element('tr', '', ...headings.map((heading) => element('th', '', heading)))),
    element('tbody', ''),
  );
  for (const cells of rows)
    table.tBodies[0]?.append(element('tr', '', ...cells.map((cell) => element('td', '', cell))));
  return element('section', '', element('h2', '', title), rows.length > 0 ? table : element('p', 'faint', 'None.'));
}
