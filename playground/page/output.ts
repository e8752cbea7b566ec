import type { Analysis } from '../protocol.ts';
import { changesView } from './changes.ts';
import { Editor } from './editor.ts';
import { byId, element } from './elements.ts';
import { copy } from './notice.ts';
import { problemsView, resultsView, type Reveal } from './results.ts';
import { connectTabs } from './tabs.ts';

/** Sets up the three tabs, and gives the function that fills them. */
export function connectOutput(reveal: Reveal): (analysis: Analysis) => void {
  const converted = new Editor(byId('converted'), 'The policy in CEL');
  byId('copy-converted').addEventListener('click', () => copy(converted.text, 'the converted policy'));
  connectTabs(byId('tabs'));

  return (analysis) => {
    const { verdicts = [], conversion } = analysis;
    const changes = verdicts.flatMap((verdict) => verdict.changes);
    keepingFolds(byId('results'), resultsView(analysis, reveal));
    byId('changes').replaceChildren(...changesView(changes));
    byId('change-count').textContent = changes.length > 0 ? String(changes.length) : '';
    byId('summary').textContent = summaryOf(analysis);

    converted.text = conversion?.yaml ?? '';
    byId('conversion').hidden = !conversion?.yaml;
    byId('conversion-notes').replaceChildren(
      ...(conversion
        ? problemsView(conversion.problems, reveal)
        : [element('p', 'empty', 'A valid ClusterPolicy or Policy is shown here in CEL.')]),
    );
  };
}

/** A rule that the reader opened or closed stays so while they type, until its result changes. */
function keepingFolds(panel: HTMLElement, views: HTMLElement[]): void {
  const folds = new Map(Array.from(panel.querySelectorAll('details'), ({ dataset, open }) => [dataset.key, open]));
  panel.replaceChildren(...views);
  for (const rule of panel.querySelectorAll('details')) rule.open = folds.get(rule.dataset.key) ?? rule.open;
}

function summaryOf({ problems, verdicts = [] }: Analysis): string {
  const denied = verdicts.filter(({ allowed }) => !allowed).length;
  const counts = [
    [problems.length, problems.length === 1 ? 'problem' : 'problems'],
    [denied, 'denied'],
    [verdicts.length - denied, 'admitted'],
  ];
  return counts.flatMap(([count, word]) => (count ? `${count} ${word}` : [])).join(' · ');
}
