import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from '../variables/context.ts';
import { parseTemplate, type TextVariable } from '../variables/syntax.ts';
import { asText, compileString, compileVariable, type Render } from '../variables/text.ts';
import { messageOf } from '../../../values/errors.ts';
import { isObject, type Json, type JsonObject } from '../../../values/json.ts';
import { toPatchOperations, type PatchOperation } from '../../../values/json/patch.ts';
import { checkSize } from '../../../values/json/size.ts';
import { TextError } from '../../../values/text-error.ts';
import { parseYaml } from '../../../values/yaml.ts';
import type { Visited } from './positions.ts';

const SLOT = /THYRA_SLOT_(\d+)_/;
const LOOP_INDEX = /^\s*(?:to_string\(\s*)?elementIndex(\d*)\s*\)?\s*$/;

interface Slot {
  readonly render: Render;
  /** Whether the variable stands alone with no quotes, where YAML would give its text a type. */
  readonly isBare: boolean;
  /** If the variable is a loop's index, the suffix that names the loop: `1` for `elementIndex1`. */
  readonly loop: string | undefined;
}

/** Gives the index at which a visited item now stands in the list at `pointer`, or undefined if it is gone. */
export type Locate = (pointer: string, visited: Visited, isInsertion: boolean) => number | undefined;

type RenderPatch = (context: Context, locate: Locate) => PatchOperation[];

/**
 * `patchesJson6902` is YAML text with variables in it. It is parsed once, with a marker in the place of each, so that
 * a value from a resource fills its own field and can never add operations.
 */
export function compileJsonPatch(written: string, location: SourceLocation): RenderPatch {
  location.reads.jsonPatch = true;
  const text = written.replaceAll('\\$(', '$(');
  const slots: Slot[] = [];
  const marked = parseTemplate(text)
    .map((piece) => {
      if (typeof piece === 'string') return piece;
      const loop = LOOP_INDEX.exec(text.slice(piece.start + 2, piece.end - 2))?.[1];
      return `THYRA_SLOT_${slots.push({ render: compileVariable(piece, location), isBare: isBare(text, piece), loop }) - 1}_`;
    })
    .join('');
  try {
    const tree = parsePatch(marked);
    if (slots.length === 0) {
      const operations = checkPaths(toPatchOperations(tree), location);
      return () => operations;
    }
    if (Array.isArray(tree) && tree.every(isObject)) {
      const operations = tree.map((operation) => compileOperation(operation, slots));
      return (context, locate) => toPatchOperations(checkSize(operations.flatMap((each) => each(context, locate))));
    }
  } catch (error) {
    if (slots.length === 0) location.error(messageOf(error));
  }
  // Here the variables are meant to supply the operations themselves.
  const render = compileString(text, location);
  return (context) => toPatchOperations(parsePatch(render(context)));
}

/** The parser adds a line break to a block scalar at the very end of the text. This removes it if the text had none. */
function parsePatch(text: string): Json {
  const tree = parseYaml(text);
  const lastLine = text.slice(text.lastIndexOf('\n') + 1).trim();
  const trimLast = (value: Json): Json => {
    if (typeof value === 'string') return value.endsWith(`${lastLine}\n`) ? value.slice(0, -1) : value;
    if (Array.isArray(value)) return value.map((item, at) => (at === value.length - 1 ? trimLast(item) : item));
    const last = isObject(value) && Object.entries(value).at(-1);
    return last ? { ...value, [last[0]]: trimLast(last[1]) } : value;
  };
  return lastLine ? trimLast(tree) : tree;
}

function checkPaths(operations: PatchOperation[], location: SourceLocation): PatchOperation[] {
  for (const { path } of operations) {
    if (path && !path.startsWith('/')) location.error(`path must begin with a forward slash: ${path}`);
  }
  return operations;
}

export function isBare(text: string, { start, end }: TextVariable): boolean {
  // A patch may hold thousands of variables, so this reads only the characters next to one.
  const before = text.slice(0, start).trimEnd();
  const beforeDash = before.slice(0, -1);
  const content = beforeDash.trimEnd();
  const startsItem = before.endsWith('-') && (!content || beforeDash.slice(content.length).includes('\n'));
  return (startsItem || /[:[,]/.test(before.slice(-1))) && /^[ \t]*(?:$|[\r\n,}\]#])/.test(text.slice(end));
}

/** Renders to nothing if the operation is about an item that the loop has already removed. */
function compileOperation(written: JsonObject, slots: readonly Slot[]): (context: Context, locate: Locate) => Json[] {
  const pointers = ['path', 'from'].flatMap((field) => {
    const text = written[field];
    const parts = typeof text === 'string' ? partsOf(text, slots) : [];
    return parts.some((part) => typeof part !== 'string' && part.loop !== undefined) ? [{ field, parts }] : [];
  });
  const render = compileTree({ ...written, ...Object.fromEntries(pointers.map(({ field }) => [field, ''])) }, slots);
  return (context, locate) => {
    const operation = { ...(render(context) as JsonObject) };
    for (const { field, parts } of pointers) {
      const inserts = field === 'path' && ['add', 'copy', 'move'].includes(asText(operation['op'] ?? ''));
      const pointer = renderPointer(parts, context, locate, inserts);
      if (pointer === undefined) return [];
      operation[field] = pointer;
    }
    return [operation];
  };
}

function renderPointer(
  parts: (string | Slot)[],
  context: Context,
  locate: Locate,
  inserts: boolean,
): string | undefined {
  let pointer = '';
  for (const [at, part] of parts.entries()) {
    let value: Json | undefined = typeof part === 'string' ? part : part.render(context);
    const next = parts[at + 1];
    const isWholeStep = pointer.endsWith('/') && (next === undefined || (typeof next === 'string' && next[0] === '/'));
    if (typeof part !== 'string' && part.loop !== undefined && isWholeStep) {
      const visited = { element: context.get(`element${part.loop}`), index: Number(value) };
      value = locate(pointer.slice(0, -1), visited, inserts && next === undefined);
      if (value === undefined) return undefined;
    }
    pointer += asText(value);
  }
  return pointer;
}

function partsOf(text: string, slots: readonly Slot[]): (string | Slot)[] {
  return text
    .split(SLOT)
    .map((part, index) => (index % 2 === 1 && slots[Number(part)]) || part)
    .filter((part) => part !== '');
}

function compileTree(value: Json, slots: readonly Slot[]): Render {
  if (Array.isArray(value)) {
    const items = value.map((item) => compileTree(item, slots));
    return (context) => items.map((item) => item(context));
  }
  if (isObject(value)) {
    const fields = Object.entries(value).map(
      ([key, item]) => [compileTree(key, slots), compileTree(item, slots)] as const,
    );
    return (context) => Object.fromEntries(fields.map(([key, item]) => [asText(key(context)), item(context)]));
  }
  if (typeof value !== 'string' || !SLOT.test(value)) return () => value;
  const parts = partsOf(value, slots);
  const [first] = parts;
  if (parts.length === 1 && typeof first === 'object' && first.isBare) return (context) => typed(first.render(context));
  return (context) => parts.map((part) => (typeof part === 'string' ? part : asText(part.render(context)))).join('');
}

function typed(value: Json): Json {
  if (typeof value !== 'string') return value;
  const text = value.trim();
  try {
    return /^(?:[[{"']|[\w.+-]+$)/.test(text) ? parseYaml(text) : text;
  } catch (error) {
    if (!(error instanceof TextError)) throw error;
    return text;
  }
}
