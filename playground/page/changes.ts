import type { Analysis } from '../protocol.ts';
import { button, element } from './elements.ts';
import { copy } from './notice.ts';

export function changesView(analysis: Analysis): HTMLElement[] {
  const changes = analysis.verdicts?.flatMap((verdict) => verdict.changes) ?? [];
  if (changes.length === 0) return [element('p', 'empty', whyNoChanges(analysis))];
  return changes.map(({ title, note, hunks, yaml }) =>
    element(
      'section',
      'card',
      element(
        'h3',
        'row',
        element('span', 'name', title),
        button('', 'Copy YAML', () => copy(yaml, 'the resource')),
      ),
      note && element('p', 'note', note),
      ...hunks.map((lines) => element('pre', 'diff', ...lines.map(lineView))),
    ),
  );
}

function whyNoChanges({ verdicts }: Analysis): string {
  if (!verdicts) return 'Nothing runs until the errors under Results are fixed.';
  if (verdicts.length === 0) return 'Write a resource to see what happens to it.';
  if (verdicts.every(({ decision }) => decision === 'unchecked')) return 'No rule matched, so nothing ran.';
  if (verdicts.some(({ decision }) => decision === 'admitted')) return 'Nothing is mutated or generated.';
  return 'The request is denied, so nothing is generated.';
}

function lineView(line: string): HTMLElement {
  const tag = line.startsWith('+') ? 'ins' : line.startsWith('-') ? 'del' : 'span';
  return element(tag, '', `${line.charAt(0)} ${line.slice(1)}`);
}
