import type { Change } from '../protocol.ts';
import { button, element } from './elements.ts';
import { copy } from './notice.ts';

export function changesView(changes: readonly Change[]): HTMLElement[] {
  if (changes.length === 0) return [element('p', 'empty', 'Nothing is mutated or generated.')];
  return changes.map(({ title, hunks, yaml }) =>
    element(
      'section',
      'card',
      element(
        'h3',
        'row',
        element('span', 'name', title),
        button('', 'Copy YAML', () => copy(yaml, 'the resource')),
      ),
      ...hunks.map((lines) => element('pre', 'diff', ...lines.map(lineView))),
    ),
  );
}

function lineView(line: string): HTMLElement {
  const tag = line.startsWith('+') ? 'ins' : line.startsWith('-') ? 'del' : 'span';
  return element(tag, '', `${line.charAt(0)} ${line.slice(1)}`);
}
