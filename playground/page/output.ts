import type { Analysis, Conversion, Input } from '../protocol.ts';
import { changesView } from './changes.ts';
import { Editor } from './editor.ts';
import { byId, element } from './elements.ts';
import { copy } from './notice.ts';
import { DECISIONS, problemsView, resultsView, type Reveal } from './results.ts';
import { connectTabs } from './tabs.ts';
import { WorkerClient } from './worker-client.ts';

/** The three tabs, and the workers that fill them. */
export class Output {
  readonly #reveal: Reveal;
  readonly #engine: WorkerClient;
  readonly #converter = new WorkerClient('converter.js', (conversion) => this.#showConversion(conversion));
  readonly #converted = new Editor(byId('converted'), 'The policy in CEL');
  /** Waits until the reader opens "As CEL". */
  #unconverted: Input | undefined;

  constructor(reveal: Reveal, onAnalysis: (analysis: Analysis) => void) {
    this.#reveal = reveal;
    this.#engine = new WorkerClient('engine.js', (analysis) => {
      onAnalysis(analysis);
      this.#showAnalysis(analysis);
    });
    byId('copy-converted').addEventListener('click', () => copy(this.#converted.text, 'the converted policy'));
    connectTabs(byId('tabs'), () => this.#convertIfShown());
  }

  /** Marks all that is shown as being about earlier text. */
  markStale(): void {
    this.#engine.discard();
    this.#converter.discard();
    this.#unconverted = undefined;
    for (const panel of ['results', 'changes', 'cel']) byId(panel).ariaBusy = 'true';
    byId('summary').textContent = 'Running…';
    byId('summary').className = '';
  }

  run(input: Input): void {
    this.#engine.run(input);
    this.#unconverted = input;
    this.#convertIfShown();
  }

  #convertIfShown(): void {
    if (!this.#unconverted || byId('cel').hidden) return;
    this.#converter.run(this.#unconverted);
    this.#unconverted = undefined;
  }

  #showAnalysis(analysis: Analysis): void {
    const { verdicts = [] } = analysis;
    const changes = verdicts.flatMap((verdict) => verdict.changes);
    keepingFolds(byId('results'), resultsView(analysis, this.#reveal));
    byId('changes').replaceChildren(...changesView(analysis));
    byId('change-count').textContent = changes.length > 0 ? String(changes.length) : '';
    byId('summary').textContent = summaryOf(analysis);
    byId('summary').className = verdicts.some(({ decision }) => decision === 'denied') ? 'denied' : '';
    byId('results').ariaBusy = byId('changes').ariaBusy = 'false';
  }

  #showConversion({ yaml = '', problems }: Conversion): void {
    this.#converted.text = yaml;
    byId('conversion').hidden = !yaml;
    const notes = problemsView(problems, this.#reveal);
    if (!yaml && notes.length === 0)
      notes.push(element('p', 'empty', 'There is no ClusterPolicy or Policy to convert.'));
    byId('conversion-notes').replaceChildren(...notes);
    byId('cel').ariaBusy = 'false';
  }
}

/** A rule that the reader opened or closed stays so while they type, until its result changes. */
function keepingFolds(panel: HTMLElement, views: HTMLElement[]): void {
  const folds = new Map(Array.from(panel.querySelectorAll('details'), ({ dataset, open }) => [dataset.key, open]));
  panel.replaceChildren(...views);
  for (const rule of panel.querySelectorAll('details')) rule.open = folds.get(rule.dataset.key) ?? rule.open;
}

function summaryOf({ problems, verdicts = [] }: Analysis): string {
  const counts = [
    [problems.length, problems.length === 1 ? 'problem' : 'problems'],
    ...Object.entries(DECISIONS).map(([name, word]) => [
      verdicts.filter(({ decision }) => decision === name).length,
      word,
    ]),
  ];
  return counts.flatMap(([count, word]) => (count ? `${count} ${word}` : [])).join(' · ');
}
