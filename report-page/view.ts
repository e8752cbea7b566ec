// What the reader has chosen. It lives in the address's fragment, so Back, a reload and a link all keep it.
import type { PageRow } from '../src/cli/formats/html-report-data.ts';
import {
  CATEGORIES,
  categoryOf,
  FACET_NAMES,
  FACETS,
  ORDERS,
  searchText,
  type Category,
  type Column,
  type Facet,
} from './rows.ts';

export interface View extends Readonly<Partial<Record<Facet, string>>> {
  readonly statuses: readonly Category[];
  readonly search: string;
  readonly sort: Column;
  readonly descending: boolean;
}

export function parseView(fragment: string, initial: View): View {
  const query = new URLSearchParams(fragment);
  const statuses = query.get('status')?.split(',');
  const sort = query.get('sort') ?? '';
  return {
    ...Object.fromEntries(FACET_NAMES.map((facet) => [facet, query.get(facet) || undefined])),
    statuses: statuses ? CATEGORIES.filter((category) => statuses.includes(category)) : initial.statuses,
    search: query.get('search') ?? '',
    sort: Object.hasOwn(ORDERS, sort) ? (sort as Column) : initial.sort,
    descending: query.has('descending'),
  };
}

/** Empty for the view that the page opens with. */
export function formatView(view: View, initial: View): string {
  const query = new URLSearchParams();
  if (view.statuses.join() !== initial.statuses.join()) query.set('status', view.statuses.join());
  for (const name of [...FACET_NAMES, 'search'] as const) if (view[name]) query.set(name, view[name]);
  if (view.sort !== initial.sort) query.set('sort', view.sort);
  if (view.descending) query.set('descending', 'true');
  return query.toString();
}

/** A control counts what the other filters let through, so it passes its own name as `except`. */
export function filterRows(rows: readonly PageRow[], view: View, except?: Facet | 'status'): PageRow[] {
  const facets = FACET_NAMES.filter((facet) => facet !== except && view[facet]);
  return rows.filter(
    (row) =>
      (except === 'status' || view.statuses.includes(categoryOf(row))) &&
      facets.every((facet) => FACETS[facet](row) === view[facet]),
  );
}

export function searchRows(rows: readonly PageRow[], { search }: View): readonly PageRow[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return rows;
  return rows.filter((row) => {
    const text = searchText(row);
    return words.every((word) => text.includes(word));
  });
}

export function sortRows(rows: readonly PageRow[], { sort, descending }: View): PageRow[] {
  const direction = descending ? -1 : 1;
  return rows.toSorted((a, b) => direction * ORDERS[sort](a, b) || ORDERS.status(a, b) || ORDERS.severity(a, b));
}
