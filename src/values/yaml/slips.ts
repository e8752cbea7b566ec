// A YAML parser reports where it gave up, which may be many lines below the mistake. This file reads the text line by
// line, as a person would, to find the usual mistakes. It runs only on text that the parser has refused.

/** A mistake, at an offset in the text. */
export interface YamlMistake {
  readonly at: number;
  readonly reason: string;
  readonly fix: string;
}

interface Line {
  readonly start: number;
  readonly text: string;
  readonly indent: number;
}

const DASHES = /^ *(?:-(?: +|$))*/;
const KEY = /^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^\s"'[{#|>](?:[^#]|(?<! )#)*?) *:(?: +|$)/;
const PROPERTIES = /^(?:[&!]\S*(?: +|$))*/;
const QUOTED = /"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'/y;
const BLOCK_HEADER = /^[|>][-+\d]{0,2} *(?:#.*)?$/;
const MAX_LINE_LENGTH = 2000;

/** The first mistake on a line that starts at or before `limit`. */
export function findSlip(source: string, limit: number): YamlMistake | undefined {
  const lines = Array.from(source.matchAll(/^( *)(?!\s*(?:#|$)|---|%).*/gm), (match) => ({
    start: match.index,
    text: match[0].trimEnd(),
    indent: match[1]?.length ?? 0,
  }));
  const anchors = new Set(Array.from(source.matchAll(/&([\w-]+)/g), (match) => match[1]));
  // The column of the key or dash on the line above, if that line left its value to the next one.
  let opener: number | undefined = -1;
  for (let index = 0; index < lines.length; index++) {
    const { start, text, indent } = lines[index] as Line;
    if (start > limit || text.length > MAX_LINE_LENGTH) return undefined;
    if (text[indent] === '\t') return slip(start + indent, 'YAML cannot be indented with a tab', 'indent with spaces');
    const column = DASHES.exec(text)?.[0].length ?? 0;
    const key = KEY.exec(text.slice(column))?.[0] ?? '';
    const offset = column + key.length + (PROPERTIES.exec(text.slice(column + key.length))?.[0].length ?? 0);
    const value = text.slice(offset);
    const owner: number | undefined = key ? column : column > indent ? text.lastIndexOf('-', column - 1) : opener;
    const isValueExpected = owner !== undefined && owner < offset;
    opener = value === '' || value.startsWith('#') ? owner : undefined;
    if (opener !== undefined) continue;

    const next = lines[index + 1];
    if (!key && /^[^"'[{|>*]/.test(value) && (!isValueExpected || (next && next.indent >= column && isEntry(next)))) {
      return missingColon(start + offset, value);
    }
    let last = index;
    while (isValueExpected && continues(lines[last + 1], owner)) last++;
    const end = (lines[last] as Line).start + (lines[last] as Line).text.length;
    const found = checkValue(source.slice(start + offset, end), value, anchors);
    if (found) return { ...found, at: start + offset + found.at };
    index = last;
  }
  return undefined;
}

function slip(at: number, reason: string, fix: string): YamlMistake {
  return { at, reason, fix };
}

function isEntry({ text }: Line): boolean {
  return text.length <= MAX_LINE_LENGTH && (/^ *- /.test(text) || KEY.test(text.trimStart()));
}

function continues(line: Line | undefined, owner: number): boolean {
  return line !== undefined && (line.indent > owner || /^ *[\]}]/.test(line.text));
}

function missingColon(at: number, value: string): YamlMistake {
  const [, word = '', colon, rest = ''] = /^([^\s:]*)(:?)\s*(.*)/.exec(withoutComment(value)) ?? [];
  const reason = colon ? `a space is missing after "${word}:"` : `a colon is missing after "${word}"`;
  return slip(at + word.length, reason, `write ${`${word}: ${rest}`.trimEnd()}`);
}

/** `whole` is the value with the lines that continue it, and `first` is its first line. */
function checkValue(whole: string, first: string, anchors: ReadonlySet<unknown>): YamlMistake | undefined {
  if (/^["']/.test(whole)) {
    const end = endOfQuote(whole, 0);
    if (end === undefined) return openQuote(whole, 0);
    if (/^[ \t\r]*(?:#|$)/m.exec(whole.slice(end))?.index === 0) return undefined;
    const fix = whole[0] === '"' ? 'write a quote within it as \\"' : "write a quote within it as ''";
    return end > first.length
      ? openQuote(whole, 0)
      : slip(end - 1, 'this quote ends the value, but text follows it', fix);
  }
  if (/^[[{]/.test(whole) && !whole.startsWith('{{')) return checkFlow(whole, anchors);
  if (BLOCK_HEADER.test(first)) return undefined;
  const plain = withoutComment(first);
  const colon = plain.search(/:(?: |$)/);
  return (
    checkStart(plain, 0, anchors) ??
    (colon < 0 ? undefined : slip(colon, 'a value that holds ": " or ends in ":" must be quoted', quoted(plain)))
  );
}

function checkStart(plain: string, at: number, anchors: ReadonlySet<unknown>): YamlMistake | undefined {
  if (plain.startsWith('{{')) {
    const reason = 'a value that starts with {{ must be quoted, and a template must be rendered first';
    return slip(
      at,
      reason,
      /^\{\{-?\s*(?:[.$]|if |range |with |end|else|include |toYaml )/.test(plain)
        ? 'name the folder of the chart, so that Helm renders it'
        : quoted(plain),
    );
  }
  if (!/^[*@`%|>]/.test(plain) || (plain[0] === '*' && anchors.has(plain.slice(1)))) return undefined;
  const meaning = plain[0] === '*' ? ', or YAML takes it for an alias' : '';
  return slip(at, `a value that starts with ${plain[0]} must be quoted${meaning}`, quoted(plain));
}

function checkFlow(text: string, anchors: ReadonlySet<unknown>): YamlMistake | undefined {
  const open: number[] = [];
  const token = /\s+|#.*|\{\{.*?\}\}[^,\]}\n]*|[[\]{},:]|["']|(?:[^[\]{},:\s]|:(?=[^\s,\]}])| +(?=[^\s#]))+/y;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [word] = match;
    if (word === '[' || word === '{') open.push(match.index);
    else if (word === ']' || word === '}') {
      if (text[open.at(-1) ?? -1] !== (word === ']' ? '[' : '{')) break;
      open.pop();
      if (open.length === 0) return undefined;
    } else if (word === '"' || word === "'") {
      const end = endOfQuote(text, match.index);
      if (end === undefined || /^[^\s,:\]}]/.test(text.slice(end, end + 1))) return openQuote(text, match.index);
      token.lastIndex = end;
    } else {
      const found = checkStart(word, match.index, anchors);
      if (found) return found;
    }
  }
  const at = open.at(-1) ?? 0;
  return slip(at, `this ${text[at]} is never closed`, `add the ${text[at] === '[' ? ']' : '}'} that closes it`);
}

function endOfQuote(text: string, at: number): number | undefined {
  QUOTED.lastIndex = at;
  return QUOTED.test(text) ? QUOTED.lastIndex : undefined;
}

function openQuote(text: string, at: number): YamlMistake {
  return slip(at, 'this quote is never closed', `add ${text[at]} at the end of the value`);
}

function withoutComment(text: string): string {
  return (text.split(' #', 1)[0] ?? '').trimEnd();
}

function quoted(plain: string): string {
  return plain.length > 80 ? 'put it in quotes' : `write ${JSON.stringify(plain)}`;
}
