// The rows of the report, and the ways in which they can be filtered, grouped and sorted.
import type { PageRow } from '../src/cli/formats/html-report-data.ts';

/** From worst to best. A problem that the baseline holds is `known`, whatever its status. */
export const CATEGORIES = ['fail', 'error', 'warn', 'known', 'pass', 'skip'] as const;

export type Category = (typeof CATEGORIES)[number];

export const PROBLEMS: readonly Category[] = ['fail', 'error', 'warn', 'known'];

const SEVERITIES = ['critical', 'high', 'medium', 'low', 'info'];

export function categoryOf({ status, known }: PageRow): Category {
  return known ? 'known' : status;
}

/** The exact filters. Each is also a ranking. */
export const FACETS = {
  cluster: ({ cluster }: PageRow) => cluster ?? '',
  namespace: ({ namespace }: PageRow) => namespace ?? '(cluster-wide)',
  policy: ({ policy }: PageRow) => policy,
  resource: ({ namespace, resource }: PageRow) => (namespace ? `${namespace}/${resource}` : resource),
  severity: ({ severity }: PageRow) => severity ?? '(none)',
};

export type Facet = keyof typeof FACETS;

export const FACET_NAMES = Object.keys(FACETS) as Facet[];

/** Numbers within names count by value, so `team-2` comes before `team-10`. */
export const compareNames = new Intl.Collator('en', { numeric: true }).compare;

type Order = (a: PageRow, b: PageRow) => number;

const byName =
  (facet: Facet): Order =>
  (a, b) =>
    compareNames(FACETS[facet](a), FACETS[facet](b));

function severityRank({ severity = '' }: PageRow): number {
  return SEVERITIES.includes(severity) ? SEVERITIES.indexOf(severity) : SEVERITIES.length;
}

/** The columns that sort. */
export const ORDERS = {
  status: (a, b) => CATEGORIES.indexOf(categoryOf(a)) - CATEGORIES.indexOf(categoryOf(b)),
  severity: (a, b) => severityRank(a) - severityRank(b),
  policy: byName('policy'),
  namespace: byName('namespace'),
  resource: (a, b) => compareNames(a.resource, b.resource),
} satisfies Record<string, Order>;

export type Column = keyof typeof ORDERS;

export function searchText(row: PageRow): string {
  const fields = (row.fields ?? []).flatMap((field) => Object.values(field));
  const facets = FACET_NAMES.map((facet) => FACETS[facet](row));
  return [...facets, row.rule, row.detail, row.message, ...fields].join(' ').toLowerCase();
}

export type Tally = Record<Category, number>;

export function emptyTally(): Tally {
  return { fail: 0, error: 0, warn: 0, known: 0, pass: 0, skip: 0 };
}

export function tally(rows: readonly PageRow[]): Tally {
  const counts = emptyTally();
  for (const row of rows) counts[categoryOf(row)]++;
  return counts;
}

export function newProblemsIn({ fail, error, warn }: Tally): number {
  return fail + error + warn;
}
