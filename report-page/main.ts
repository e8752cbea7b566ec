// The script of the HTML report that `thyra apply` and `thyra report` write. The build bundles it, and
// src/cli/formats/html-report.ts puts it into the page beside the results.
import { byId, element } from '../playground/page/elements.ts';
import type { PageRow, PageSummary } from '../src/cli/formats/html-report-data.ts';
import { connectFacet } from './facets.ts';
import { showHeader } from './header.ts';
import { CATEGORIES, categoryOf, FACET_NAMES, PROBLEMS, tally } from './rows.ts';
import { connectTable } from './table.ts';
import { filterRows, formatView, parseView, searchRows, sortRows, type View } from './view.ts';
import { counted, formatCount } from './words.ts';

const FIRST_ROWS = 200;
const MORE_ROWS = 1000;

const { summary, rows } = JSON.parse(byId('data').textContent) as { summary: PageSummary; rows: PageRow[] };
const totals = tally(rows);
const present = CATEGORIES.filter((category) => totals[category] > 0);
const hasProblems = rows.some((row) => PROBLEMS.includes(categoryOf(row)));
const initial: View = {
  statuses: present.filter((category) => !hasProblems || PROBLEMS.includes(category)),
  search: '',
  sort: 'status',
  descending: false,
};
const currentView = (): View => parseView(location.hash.slice(1), initial);

const search = byId<HTMLInputElement>('search');
const facets = FACET_NAMES.filter((facet) => facet !== 'cluster' || rows.some(({ cluster }) => cluster));
const showFacets = facets.map((facet) => connectFacet(facet, change));
const showTable = connectTable(change);
const statuses = present.map((category) => {
  const box = Object.assign(element('input', ''), { type: 'checkbox' });
  const count = element('span', '');
  box.addEventListener('change', () =>
    change({ statuses: statuses.filter((each) => each.box.checked).map((each) => each.category) }),
  );
  byId('statuses').append(element('label', category, box, ` ${category} `, count));
  return { category, box, count };
});
let limit = FIRST_ROWS;

function change(changes: Partial<View>): void {
  const before = currentView();
  const address = `#${formatView({ ...before, ...changes }, initial)}`;
  // Back undoes a whole search, and not each letter of it.
  if (before.search && changes.search) history.replaceState(null, '', address);
  else history.pushState(null, '', address);
  showAddress();
}

function showAddress(): void {
  limit = FIRST_ROWS;
  const view = currentView();
  const found = searchRows(rows, view);
  const counts = tally(filterRows(found, view, 'status'));
  for (const { category, box, count } of statuses) {
    box.checked = view.statuses.includes(category);
    count.textContent = formatCount(counts[category]);
  }
  if (search.value !== view.search) search.value = view.search;
  byId<HTMLButtonElement>('clear').disabled = !formatView({ ...view, sort: initial.sort, descending: false }, initial);
  for (const show of showFacets) show(found, view);
  showRows(limit);
}

function showRows(most: number): void {
  const view = currentView();
  const chosen = sortRows(filterRows(searchRows(rows, view), view), view);
  showTable(chosen.slice(0, most), view);
  byId('shown').textContent =
    chosen.length === 0
      ? 'No result passes these filters.'
      : `Showing ${formatCount(Math.min(most, chosen.length))} of ${counted(chosen.length, 'result')}.`;
  byId('more').hidden = chosen.length <= most;
}

search.addEventListener('input', () => change({ search: search.value }));
byId('filters').addEventListener('submit', (event) => event.preventDefault());
byId('clear').addEventListener('click', () =>
  change({ ...Object.fromEntries(facets.map((facet) => [facet, undefined])), statuses: initial.statuses, search: '' }),
);
byId('more').addEventListener('click', () => showRows((limit += MORE_ROWS)));
addEventListener('popstate', showAddress);
// Paper has no "Show more" button.
addEventListener('beforeprint', () => showRows(Infinity));
addEventListener('afterprint', () => showRows(limit));
matchMedia('print').addEventListener('change', ({ matches }) => showRows(matches ? Infinity : limit));
showHeader(summary, rows);
showAddress();
