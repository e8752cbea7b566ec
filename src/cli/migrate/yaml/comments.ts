// Finds the comments of a YAML document, and the field that each is about.
import { isMap, isNode, isScalar, isSeq, parseDocument, Parser } from 'yaml';
import type { JsonPath } from '../../../values/json.ts';

export interface Comment {
  /** What follows the `#`. */
  readonly text: string;
  readonly offset: number;
  /** It is empty for a comment above or below the whole document. */
  readonly path: JsonPath;
}

/** A comment on a line of its own is about what follows it, and any other about what precedes it. */
export function commentsIn(text: string): Comment[] {
  const starts = startsIn(parseDocument(text, { uniqueKeys: false }).contents, []);
  return tokensIn([...new Parser().parse(text)])
    .sort((left, right) => left.offset - right.offset)
    .map(({ offset, source }) => {
      const isAlone = text.slice(text.lastIndexOf('\n', offset) + 1, offset).trim() === '';
      const before = starts.findLast((start) => start.offset < offset);
      const subject = isAlone ? (starts.find((start) => start.offset > offset) ?? before) : before;
      return { text: source.slice(1).trimEnd(), offset, path: (before && subject?.path) ?? [] };
    });
}

function tokensIn(token: unknown): { offset: number; source: string }[] {
  if (typeof token !== 'object' || token === null) return [];
  if ('type' in token && token.type === 'comment') return [token as unknown as { offset: number; source: string }];
  return Object.values(token).flatMap(tokensIn);
}

/** Where each field and item starts, in the order of the text. */
function startsIn(node: unknown, path: JsonPath): { offset: number; path: JsonPath }[] {
  const at = (head: unknown, step: string | number, body: unknown): ReturnType<typeof startsIn> => [
    ...(isNode(head) && head.range ? [{ offset: head.range[0], path: [...path, step] }] : []),
    ...startsIn(body, [...path, step]),
  ];
  if (isSeq(node)) return node.items.flatMap((item, index) => at(item, index, item));
  return isMap(node)
    ? node.items.flatMap(({ key, value }) => at(key, isScalar(key) ? String(key.value) : '', value))
    : [];
}
