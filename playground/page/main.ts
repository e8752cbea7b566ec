import { EXAMPLES } from '../examples/list.ts';
import { OPERATIONS, type Input } from '../protocol.ts';
import { Editor } from './editor.ts';
import { byId } from './elements.ts';
import { EngineClient } from './engine-client.ts';
import { fromFragment, MAX_LINK_LENGTH, toFragment } from './link.ts';
import { copy, notify } from './notice.ts';
import { connectOutput } from './output.ts';

const TYPING_PAUSE_MILLISECONDS = 150;

const examples = byId<HTMLSelectElement>('examples');
const operation = byId<HTMLSelectElement>('operation');
const editors = {
  policy: new Editor(byId('policy'), 'Policy', changed),
  resource: new Editor(byId('resource'), 'Resource', changed),
};
const show = connectOutput((place) => editors[place.editor].reveal(place));
const engine = new EngineClient((analysis) => {
  const violations = analysis.verdicts?.flatMap(({ results }) => results).flatMap((result) => result.violations);
  const problems = [...analysis.problems, ...(violations ?? [])];
  for (const [name, editor] of Object.entries(editors))
    editor.mark(problems.filter(({ place }) => place?.editor === name));
  show(analysis);
});
let typing: ReturnType<typeof setTimeout> | undefined;

function current(): Input {
  return {
    policy: editors.policy.text,
    resource: editors.resource.text,
    operation: operation.value as Input['operation'],
  };
}

function changed(): void {
  clearTimeout(typing);
  typing = setTimeout(() => {
    const input = current();
    const same = EXAMPLES.find(({ policy, resource }) => policy === input.policy && resource === input.resource);
    examples.value = same?.title ?? '';
    remember();
    engine.run(input);
  }, TYPING_PAUSE_MILLISECONDS);
}

/** Whether the address now holds the state. */
function remember(): boolean {
  const fragment = toFragment(current());
  history.replaceState(null, '', `#${fragment ?? ''}`);
  return fragment !== undefined;
}

function load(input: Pick<Input, 'policy' | 'resource'> & Partial<Input>): void {
  editors.policy.text = input.policy;
  editors.resource.text = input.resource;
  operation.value = input.operation ?? 'CREATE';
  changed();
}

function loadAddress(): void {
  const fragment = location.hash.slice(1);
  const linked = fragment ? fromFragment(fragment) : undefined;
  if (fragment && !linked) notify('This link is damaged or cut short, so an example is shown.');
  load(linked ?? EXAMPLES[0]);
}

examples.append(...EXAMPLES.map(({ title }) => new Option(title)));
examples.addEventListener('change', () => {
  // Back then returns to what was being written.
  remember();
  history.pushState(null, '');
  load(EXAMPLES.find(({ title }) => title === examples.value) ?? EXAMPLES[0]);
});
operation.append(...OPERATIONS.map((name) => new Option(name)));
operation.addEventListener('change', changed);
byId('share').addEventListener('click', () => {
  if (remember()) copy(location.href, 'a link that holds the text of both editors');
  else notify(`This does not fit in a link, which has a limit of ${MAX_LINK_LENGTH} characters.`);
});
addEventListener('popstate', loadAddress);
loadAddress();
