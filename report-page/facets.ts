// Each facet has a menu, which filters exactly, and a ranking of its values by their problems.
import { button, byId, element } from '../playground/page/elements.ts';
import type { PageRow } from '../src/cli/formats/html-report-data.ts';
import {
  categoryOf,
  compareNames,
  emptyTally,
  FACETS,
  newProblemsIn,
  PROBLEMS,
  type Facet,
  type Tally,
} from './rows.ts';
import { filterRows, type View } from './view.ts';
import { capitalized, counted, formatCount } from './words.ts';

/** A menu of a whole cluster's resources would stall the page. The others appear as the filters narrow. */
const MAX_OPTIONS = 1000;
const MAX_RANKED = 50;

interface Group {
  readonly value: string;
  readonly counts: Tally;
  size: number;
}

export type Change = (change: Partial<View>) => void;

/** Adds a facet's controls to the page, and gives the function that fills them. */
export function connectFacet(facet: Facet, change: Change): (rows: readonly PageRow[], view: View) => void {
  const menu = element('select', '');
  menu.id = facet;
  menu.ariaLabel = capitalized(facet);
  menu.addEventListener('change', () => change({ [facet]: menu.value || undefined }));
  byId('search').parentElement?.before(element('label', '', `${capitalized(facet)} `, menu));
  const ranking = element('div', 'ranking');
  ranking.id = `by-${facet}`;
  byId('rankings').append(element('section', '', element('h2', '', `Problems by ${facet}`), ranking));

  return (rows, view) => {
    const groups = groupsOf(filterRows(rows, view, facet), facet);
    const chosen = view[facet];
    const options = new Map(groups.slice(0, MAX_OPTIONS).map(({ value, size }) => [value, size]));
    if (chosen) options.set(chosen, groups.find(({ value }) => value === chosen)?.size ?? 0);
    menu.replaceChildren(
      new Option('All', ''),
      ...[...options]
        .sort(([a], [b]) => compareNames(a, b))
        .map(([value, size]) => new Option(`${value} (${formatCount(size)})`, value)),
    );
    menu.value = chosen ?? '';
    const hadFocus = ranking.contains(document.activeElement);
    ranking.replaceChildren(...rankingView(groups, chosen, (value) => change({ [facet]: value })));
    if (hadFocus)
      (ranking.querySelector<HTMLElement>('[aria-pressed=true]') ?? ranking.querySelector('button'))?.focus();
  };
}

/** The worst comes first. */
function groupsOf(rows: readonly PageRow[], facet: Facet): Group[] {
  const groups = new Map<string, Group>();
  for (const row of rows) {
    const value = FACETS[facet](row);
    const group = groups.get(value) ?? { value, counts: emptyTally(), size: 0 };
    groups.set(value, group);
    group.counts[categoryOf(row)]++;
    group.size++;
  }
  return [...groups.values()].sort(
    ({ counts: a, value: first }, { counts: b, value: second }) =>
      newProblemsIn(b) - newProblemsIn(a) || b.known - a.known || compareNames(first, second),
  );
}

function rankingView(groups: Group[], chosen: string | undefined, choose: (value?: string) => void): HTMLElement[] {
  const problemsIn = ({ counts }: Group): number => newProblemsIn(counts) + counts.known;
  const troubled = groups.filter(problemsIn);
  const ranked = troubled.slice(0, MAX_RANKED);
  const longest = Math.max(...ranked.map(problemsIn));
  const views = ranked.flatMap(({ value, counts }) => {
    const name = button('link', value, () => choose(value === chosen ? undefined : value));
    name.ariaPressed = String(value === chosen);
    const known = counts.known > 0 ? ` + ${formatCount(counts.known)} known` : '';
    return [name, barView(counts, longest), element('span', 'faint', formatCount(newProblemsIn(counts)) + known)];
  });
  const rest = troubled.length - ranked.length;
  if (rest > 0 || ranked.length === 0)
    views.push(element('p', 'faint', rest ? `and ${counted(rest, 'other')}` : 'None.'));
  return views;
}

function barView(counts: Tally, longest: number): HTMLElement {
  const present = PROBLEMS.filter((category) => counts[category] > 0);
  const bar = element('div', 'bar');
  bar.role = 'img';
  bar.ariaLabel = bar.title = present.map((category) => `${counts[category]} ${category}`).join(', ');
  for (const category of present) {
    bar.appendChild(element('span', category)).style.width = `${(100 * counts[category]) / longest}%`;
  }
  return bar;
}
