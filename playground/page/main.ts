// The playground's page: four editors, whose text lives in the address, and the output that the workers give for it.
import { EXAMPLES } from '../examples/list.ts';
import { EDITORS, OPERATIONS, type Analysis, type EditorName, type Input, type Place } from '../protocol.ts';
import { Editor } from './editor.ts';
import { byId } from './elements.ts';
import { fromFragment, MAX_LINK_LENGTH, toFragment } from './link.ts';
import { copy, dismissNotice, notify } from './notice.ts';
import { Output } from './output.ts';
import { connectTabs } from './tabs.ts';

const TYPING_PAUSE_MILLISECONDS = 150;
const USER_EXAMPLE =
  'userInfo:\n  username: system:serviceaccount:ci:deployer\n  groups: [system:serviceaccounts]\nclusterRoles: [edit]';

const examples = byId<HTMLSelectElement>('examples');
const operation = byId<HTMLSelectElement>('operation');
const editors: Record<EditorName, Editor> = {
  policy: new Editor(byId('policy'), 'Policy', changed),
  resource: new Editor(byId('resource'), 'Resource', changed),
  old: new Editor(byId('old'), 'Old resource', changed, 'The resource as it is stored, before the update'),
  user: new Editor(byId('user'), 'User', changed, USER_EXAMPLE),
};
const selectTab = connectTabs(byId('request-tabs'));
const output = new Output(reveal, mark);
let typing: ReturnType<typeof setTimeout> | undefined;

function reveal(place: Place): void {
  if (place.editor !== 'policy') selectTab(byId(`${place.editor}-tab`));
  editors[place.editor].reveal(place);
}

function mark({ problems, verdicts = [] }: Analysis): void {
  const all = [...problems, ...verdicts.flatMap(({ results }) => results).flatMap(({ violations }) => violations)];
  for (const name of EDITORS) editors[name].mark(all.filter(({ place }) => place?.editor === name));
}

function current(): Input {
  const { policy, resource, old, user } = editors;
  const texts = { policy: policy.text, resource: resource.text, old: old.text, user: user.text };
  return { ...texts, operation: operation.value as Input['operation'] };
}

function changed(): void {
  dismissNotice();
  output.markStale();
  clearTimeout(typing);
  typing = setTimeout(() => {
    remember();
    run();
  }, TYPING_PAUSE_MILLISECONDS);
}

function run(): void {
  const input = current();
  const same = EXAMPLES.find(({ policy, resource }) => policy === input.policy && resource === input.resource);
  examples.value = same?.title ?? '';
  const oldTab = byId('old-tab');
  oldTab.hidden = input.operation !== 'UPDATE';
  if (oldTab.hidden && oldTab.ariaSelected === 'true') selectTab(byId('resource-tab'));
  byId('user-tab').classList.toggle('filled', input.user.trim() !== '');
  output.run(input);
}

/** Gives whether the address holds the text. Text too large for that goes into the history entry, which a reload keeps. */
function remember(): boolean {
  const input = current();
  const fragment = toFragment(input);
  history.replaceState(fragment ? null : input, '', `#${fragment ?? ''}`);
  return fragment !== undefined;
}

function load(input: Partial<Input>): void {
  clearTimeout(typing);
  dismissNotice();
  for (const name of EDITORS) editors[name].text = input[name] ?? '';
  operation.value = input.operation ?? 'CREATE';
  output.markStale();
  run();
}

function loadAddress(): void {
  const fragment = location.hash.slice(1);
  const stored = fragment ? fromFragment(fragment) : (history.state as Input | null);
  load(stored ?? EXAMPLES[0]);
  if (fragment && !stored) notify('This link is damaged or cut short, so an example is shown.');
}

examples.append(...EXAMPLES.map(({ title }) => new Option(title)));
examples.addEventListener('change', () => {
  // Back then returns to what was being written.
  remember();
  history.pushState(null, '');
  load(EXAMPLES.find(({ title }) => title === examples.value) ?? EXAMPLES[0]);
  remember();
});
operation.append(...OPERATIONS.map((name) => new Option(name)));
operation.addEventListener('change', changed);
byId('copy-resource').addEventListener('click', () => {
  editors.old.text = editors.resource.text;
  changed();
});
byId('share').addEventListener('click', () => {
  if (remember()) copy(location.href, 'a link that holds the text of the editors');
  else notify(`This does not fit in a link, which has a limit of ${MAX_LINK_LENGTH} characters.`);
});
byId('summary').addEventListener('click', () => byId('output').scrollIntoView());
addEventListener('popstate', loadAddress);
loadAddress();
