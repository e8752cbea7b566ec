// JSON.parse and JSON.stringify cannot be interrupted, and take a tenth of a second for a few megabytes. These
// generators do the same work and yield after each slice of it, so that a server can answer reviews in between.
import { isObject, type Json, type JsonObject, setOwn } from '../json.ts';
import { LimitError } from '../limit-error.ts';
import { MAX_DEPTH, TextError, TOO_DEEP } from '../text-error.ts';
import { formatJson, parseJson } from './text.ts';
import { keysOf } from './wide-maps.ts';

const SLICE_LENGTH = 64 * 1024;
const VALUES_IN_A_SLICE = 10_000;
const MAX_KEY_BYTES = 1 << 20;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP, COLON, SPACE] = new TextEncoder().encode(
  '"\\,[]{}: ',
);
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** A list or map whose end has not been reached. The numbers are offsets in the text. */
interface Open {
  readonly start: number;
  /** The start of the members that are not parsed yet, and of the last of them. */
  from: number;
  member: number;
  /** The members that are parsed. It stays undefined for a short container, which is parsed along with its parent. */
  built: Json[] | JsonObject | undefined;
  /** The value of the last member, if that was a long container or text, and where it lay. */
  long: { value: Json; start: number; end: number } | undefined;
}

/**
 * As `parseJson`. It finds the ends of members itself, and hands runs of them to that function. It throws a LimitError
 * past `maxValues`.
 */
export function* parseInSlices(
  bytes: Uint8Array,
  { sliceLength = SLICE_LENGTH, maxValues = Infinity } = {},
): Generator<void, Json> {
  const textOf = (from: number, to: number): string => decoder.decode(bytes.subarray(from, to));
  const fail = (reason: string): never => {
    throw new TextError(reason, '', 0);
  };

  function addMembers(open: Open, members: string, longValue?: Json): void {
    if (!members.trim()) fail('a member is missing');
    if (bytes[open.start] === OPEN_LIST) {
      const list = (open.built ??= []) as Json[];
      for (const item of parseJson(`[${members}]`) as Json[]) list.push(longValue ?? item);
    } else {
      const map = (open.built ??= {}) as JsonObject;
      const parsed = parseJson(`{${members}}`) as JsonObject;
      for (const key in parsed) setOwn(map, key, longValue ?? (parsed[key] as Json));
    }
  }

  /** An empty list stands in for a long value, so that the parser still checks the text around it. */
  const around = (from: number, long: NonNullable<Open['long']>, to: number): string =>
    `${textOf(from, long.start)}[]${textOf(long.end, to)}`;

  function parseUpTo(open: Open, end: number): void {
    const { from, member, long } = open;
    if (!long) addMembers(open, textOf(from, end));
    else {
      if (member > from) addMembers(open, textOf(from, member - 1));
      addMembers(open, around(member, long, end), long.value);
    }
    open.from = end + 1;
    open.long = undefined;
  }

  /** `parseJson` is slow on a text that is damaged, or that stands beside a large integer. So a long one is read apart. */
  function* readLongText(open: Open, start: number, end: number): Generator<void, void> {
    if (bytes.subarray(end).find((byte) => byte > (SPACE as number)) === COLON) {
      return end - start > MAX_KEY_BYTES ? fail(`a key is longer than the limit of ${MAX_KEY_BYTES} bytes`) : undefined;
    }
    if (open.long) fail('a comma is missing');
    yield;
    try {
      open.long = { value: JSON.parse(textOf(start, end)) as string, start, end };
    } catch {
      fail('a text is damaged');
    }
    yield;
  }

  const scanLength = 16 * sliceLength + 1;
  const root = openAt(-1);
  const outer: Open[] = [];
  let open = root;
  for (let at = 0, yieldedAt = 0, values = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (at - yieldedAt > scanLength) yield void (yieldedAt = at);
    if ((byte === COMMA || byte === OPEN_LIST || byte === OPEN_MAP) && ++values > maxValues) {
      throw new LimitError(`it holds more than the limit of ${maxValues} values`);
    }
    if (byte === QUOTE) {
      const start = at;
      at = scanText(bytes, at + 1, scanLength);
      while (at < bytes.length && bytes[at] !== QUOTE) yield void (at = scanText(bytes, at, scanLength));
      if (at - start > sliceLength) yield* readLongText(open, start, at + 1);
    } else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      if (outer.push(open) > MAX_DEPTH) fail(TOO_DEEP);
      open = openAt(at);
    } else if (byte === COMMA && open !== root) {
      if (open.long || at - open.from > sliceLength) yield parseUpTo(open, at);
      open.member = at + 1;
    } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
      const closed = open;
      open = outer.pop() ?? fail('a bracket closes nothing');
      if (!closed.built && !closed.long && (at - closed.start <= sliceLength || !textOf(closed.from, at).trim()))
        continue;
      if ((bytes[closed.start] === OPEN_LIST) !== (byte === CLOSE_LIST)) fail('the brackets do not match');
      if (open.long) fail('a comma is missing');
      yield parseUpTo(closed, at);
      open.long = { value: closed.built as Json, start: closed.start, end: at + 1 };
    }
  }
  if (open !== root) fail('the text ends early');
  const whole = parseJson(root.long ? around(0, root.long, bytes.length) : textOf(0, bytes.length));
  return root.long?.value ?? whole;
}

function openAt(start: number): Open {
  return { start, from: start + 1, member: start + 1, built: undefined, long: undefined };
}

/** Goes on to the quote that ends a text, or for about `length` bytes. */
function scanText(bytes: Uint8Array, start: number, length: number): number {
  const end = Math.min(start + length, bytes.length);
  let at = start;
  while (at < end && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at;
}

export interface JsonStyle {
  keysOf(map: JsonObject): string[];
  format(scalar: Json): string;
}

const PLAIN: JsonStyle = { keysOf, format: formatJson };

/** Gives `write` the text of `formatJson`, piece by piece. */
export function* formatInSlices(root: unknown, write: (text: string) => void, style = PLAIN): Generator<void, void> {
  const open: { container: Json[] | JsonObject; keys: string[] | undefined; at: number; isEmpty: boolean }[] = [];
  let text = '';
  const start = (value: Json): void => {
    if (typeof value !== 'object' || value === null) return void (text += style.format(value));
    open.push({ container: value, keys: isObject(value) ? style.keysOf(value) : undefined, at: 0, isEmpty: true });
    text += isObject(value) ? '{' : '[';
  };
  start((root ?? null) as Json);
  for (let count = 1, top = open.at(-1); top; count++, top = open.at(-1)) {
    const { container, keys } = top;
    if (top.at === (keys ?? (container as Json[])).length) {
      text += keys ? '}' : ']';
      open.pop();
    } else {
      const key = keys?.[top.at];
      const value = (container as JsonObject)[key ?? top.at];
      top.at++;
      if (keys && value === undefined) continue;
      text += `${top.isEmpty ? '' : ','}${keys ? `${JSON.stringify(key)}:` : ''}`;
      top.isEmpty = false;
      start(value ?? null);
    }
    if (count % VALUES_IN_A_SLICE > 0 && text.length < 16 * SLICE_LENGTH) continue;
    yield write(text);
    text = '';
  }
  write(text);
}
