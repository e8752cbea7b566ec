// Writes YAML in the style of the file that it goes into, and checks that it reads back as it was meant.
import { Document, isCollection, isMap, isNode, isScalar, visit } from 'yaml';
import { deepEqual, type Json, type JsonPath } from '../../../values/json.ts';
import { formatYaml, parseYaml } from '../../../values/yaml.ts';

const MAX_FLOW_LIST = 110;

export interface Note {
  readonly path: JsonPath;
  readonly text: string;
}

/** Prints an edited or new document with the indentation of lists that `model` has. */
export function printLike(document: Document, model: string): string {
  const indentsLists = /^( *)[\w-]+: *\r?\n(?: *#.*\r?\n)*\1 +- /m.test(model);
  return document.toString({ lineWidth: 0, indentSeq: indentsLists, flowCollectionPadding: false });
}

/** Each note becomes a comment above the field or item at its path. */
export function formatValue(value: Json, model = '', notes: readonly Note[] = []): string {
  // Kubernetes reads YAML 1.1, in which `on` and `0644` must be quoted to stay text.
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list) {
      const isShort = (item: unknown): boolean => isScalar(item) && /^[\w*./-]*$/.test(String(item.value));
      list.flow = list.items.every(isShort) && list.items.join(', ').length < MAX_FLOW_LIST;
    },
  });
  for (const { path, text } of notes) {
    const parent = document.getIn(path.slice(0, -1), true);
    const last = path.at(-1);
    const pair = isMap(parent) ? parent.items.find(({ key }) => isScalar(key) && key.value === last) : undefined;
    const node = pair?.key ?? (isCollection(parent) ? parent.get(last, true) : undefined);
    if (isNode(node)) node.commentBefore = node.commentBefore ? `${node.commentBefore}\n${text}` : text || ' ';
  }
  const text = printLike(document, model);
  return readsAs(text, value) ? text : `${asComment(notes.map((note) => note.text))}${formatYaml(value)}`;
}

export function asComment(lines: readonly string[]): string {
  return lines.map((line) => `#${line}\n`).join('');
}

export function readsAs(text: string, value: Json): boolean {
  try {
    return deepEqual(parseYaml(text), value);
  } catch {
    // Text that does not parse does not read as the value either, and the caller then writes it another way.
    return false;
  }
}

/** Gives new text the line ends of the file that it goes into. */
export function withLineEndsOf(model: string, text: string): string {
  return model.includes('\r\n') ? text.replaceAll(/\r?\n/g, '\r\n') : text;
}
