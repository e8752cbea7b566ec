import { button, byId, element } from '../playground/page/elements.ts';
import type { PageField, PageRow } from '../src/cli/formats/html-report-data.ts';
import type { Change } from './facets.ts';
import { categoryOf, FACETS, ORDERS, type Column, type Facet } from './rows.ts';
import type { View } from './view.ts';
import { capitalized } from './words.ts';

/** Adds the headings, and gives the function that fills the table. */
export function connectTable(change: Change): (rows: readonly PageRow[], view: View) => void {
  const headings = (Object.keys(ORDERS) as Column[]).map((column) => {
    const sort = (): void => change({ sort: column, descending: heading.ariaSort === 'ascending' });
    const heading: HTMLElement = element('th', column, button('link', capitalized(column), sort));
    return { column, heading };
  });
  byId('columns').append(...headings.map(({ heading }) => heading), element('th', '', 'What is wrong'));

  return (rows, { sort, descending }) => {
    for (const { column, heading } of headings) {
      heading.ariaSort = column !== sort ? null : descending ? 'descending' : 'ascending';
    }
    const body = document.createDocumentFragment();
    for (const row of rows) body.append(rowView(row, change));
    byId('rows').replaceChildren(body);
  };
}

function rowView(row: PageRow, change: Change): HTMLElement {
  const filter = (facet: Facet, label = FACETS[facet](row)): HTMLElement =>
    button('link', label, () => change({ [facet]: FACETS[facet](row) }));
  const note = (text: string | undefined): HTMLElement | undefined => (text ? element('small', '', text) : undefined);
  return element(
    'tr',
    categoryOf(row),
    element('td', 'status', categoryOf(row), row.known && note(row.status)),
    element('td', '', row.severity),
    element('td', '', filter('policy'), note(row.rule)),
    element('td', '', filter('namespace'), note(row.cluster)),
    element('td', '', filter('resource', row.resource), note(row.detail)),
    element('td', 'message', ...(row.fields ?? []).map(fieldView), row.fields ? note(row.message) : row.message),
  );
}

function fieldView({ path, found, wanted, place }: PageField): HTMLElement {
  return element(
    'div',
    'field',
    element('code', '', path),
    place && element('span', 'faint', ` ${place}`),
    element('div', '', 'found ', element('code', 'found', found), ', wanted ', element('code', '', wanted)),
  );
}
