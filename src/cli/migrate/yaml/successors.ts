// Writes what succeeds a classic document, with the comments and the metadata text of the original.
import { isMap, isNode, isScalar, type Pair, parseDocument, type YAMLMap } from 'yaml';
import type { Resource } from '../../../kube/resource.ts';
import { type Json, type JsonPath, valueAt } from '../../../values/json.ts';
import { type Comment, commentsIn } from './comments.ts';
import { asComment, formatValue, type Note, readsAs } from './format.ts';

export interface Successor {
  readonly resource: Resource;
  /** The indexes of the classic rules that it stands for. */
  readonly rules: readonly number[];
}

/** For each field of a classic rule or spec, the fields of the new spec that say the same, the nearest first. */
const COUNTERPARTS: Readonly<Record<string, readonly string[]>> = {
  match: ['matchConstraints', 'matchConditions'],
  exclude: ['matchConditions', 'matchConstraints'],
  preconditions: ['matchConditions', 'variables'],
  celPreconditions: ['matchConditions'],
  context: ['variables'],
  validate: ['validations'],
  mutate: ['mutations'],
  generate: ['generate'],
  verifyImages: ['attestors'],
  conditions: ['conditions', 'matchConditions'],
  schedule: ['schedule'],
  exceptions: ['policyRefs'],
  validationFailureAction: ['validationActions'],
  failurePolicy: ['failurePolicy'],
  background: ['evaluation'],
};

/** `original` is the text of one document. The result has one for each successor, with `---` between them. */
export function formatSuccessors(original: string, successors: readonly Successor[]): string {
  // An editor would check the new policy against the schema of the old kind.
  const comments = commentsIn(original).filter(({ text }) => !/yaml-language-server: *\$schema/.test(text));
  const head = asComment(comments.filter(({ path }) => path.length === 0).map(({ text }) => text));
  const rest = comments.filter(({ path }) => path.length > 0);
  const ownerOf = ({ path }: Comment): Successor | undefined =>
    successors.find(({ rules }) => path[1] === 'rules' && rules.includes(Number(path[2] ?? 0))) ?? successors[0];
  if (successors.length === 0) return asComment(comments.map(({ text }) => text));
  const documents = successors.map((successor) =>
    formatSuccessor(
      original,
      successor,
      rest.filter((comment) => ownerOf(comment) === successor),
    ),
  );
  return head + documents.join('---\n');
}

function formatSuccessor(original: string, successor: Successor, comments: readonly Comment[]): string {
  const { apiVersion = '', kind = '', metadata: _, ...body } = successor.resource;
  const notesOf = (some: readonly Comment[]): Note[] =>
    some.map(({ path, text }) => ({ text, path: counterpartOf(path, successor) }));
  const kept = metadataText(original, successor.resource);
  if (kept) {
    const notes = notesOf(comments.filter(({ offset }) => offset < kept.start || offset >= kept.end));
    const text = `${formatValue({ apiVersion, kind })}${kept.text}${formatValue(body as Json, original, notes)}`;
    if (readsAs(text, successor.resource as Json)) return text;
  }
  return formatValue(successor.resource as Json, original, notesOf(comments));
}

function counterpartOf(path: JsonPath, { resource, rules }: Successor): JsonPath {
  const isInRule = path[1] === 'rules';
  const field = String(path.includes('failureAction') ? 'validationFailureAction' : path[isInRule ? 3 : 1]);
  const mutations = valueAt(resource, ['spec', 'mutations']);
  if (isInRule && rules.length > 1 && Array.isArray(mutations) && mutations.length === rules.length)
    return ['spec', 'mutations', Math.max(rules.indexOf(Number(path[2])), 0)];
  const counterparts = Object.hasOwn(COUNTERPARTS, field) ? COUNTERPARTS[field] : [];
  const found = counterparts?.find((key) => valueAt(resource, ['spec', key]) !== undefined);
  return found ? ['spec', found] : ['spec'];
}

/** The original's `metadata` as it was written, with the new name and annotations, so that a diff shows only those. */
function metadataText(
  original: string,
  { metadata }: Resource,
): { text: string; start: number; end: number } | undefined {
  const root = parseDocument(original, { uniqueKeys: false }).contents;
  const pair = isMap(root) && !root.flow ? pairOf(root, 'metadata') : undefined;
  if (!pair || !isMap(pair.value) || pair.value.flow) return undefined;
  const linesOf = ({ key, value }: Pair): [number, number] => {
    const [from, to] = [isNode(key) ? (key.range?.[0] ?? 0) : 0, isNode(value) ? (value.range?.[1] ?? 0) : 0];
    const lineEnd = original.indexOf('\n', to - 1);
    return [original.lastIndexOf('\n', from) + 1, lineEnd < 0 ? original.length : lineEnd + 1];
  };
  const edits: { from: number; to: number; text: string }[] = [];
  const name = pairOf(pair.value, 'name')?.value;
  if (isScalar(name) && name.range && name.value !== metadata?.name)
    edits.push({ from: name.range[0], to: name.range[1], text: metadata?.name ?? '' });
  const annotations = pairOf(pair.value, 'annotations')?.value;
  if (isMap(annotations) && annotations.items[0]) {
    const wanted = metadata?.annotations ?? {};
    for (const item of annotations.items.filter(({ key }) => !Object.hasOwn(wanted, String(key)))) {
      const [from, to] = linesOf(item);
      edits.push({ from, to, text: '' });
    }
    const [first] = linesOf(annotations.items[0]);
    const indent = /^ */.exec(original.slice(first))?.[0];
    const added = Object.entries(wanted).filter(([key]) => !annotations.has(key));
    edits.push({
      from: first,
      to: first,
      text: added.map(([key, value]) => indent + formatValue({ [key]: value })).join(''),
    });
  }
  const [start, end] = linesOf(pair);
  const text = edits
    .sort((left, right) => right.from - left.from || right.to - left.to)
    .reduce(
      (whole, edit) => whole.slice(0, edit.from - start) + edit.text + whole.slice(edit.to - start),
      original.slice(start, end),
    );
  return { text: text.endsWith('\n') ? text : `${text}\n`, start, end };
}

function pairOf(map: YAMLMap, name: string): Pair | undefined {
  return map.items.find(({ key }) => isScalar(key) && key.value === name);
}
