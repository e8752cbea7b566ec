// `thyra jp` lets a policy author try JMESPath: it runs a query, prints its tree, or describes the functions.
import { compileJmesPath, JmesPathSyntaxError } from '../../jmespath/compile.ts';
import { signatureOf } from '../../jmespath/functions/definition.ts';
import { FUNCTIONS } from '../../jmespath/functions/index.ts';
import { parseJmesPath } from '../../jmespath/parser.ts';
import { parsing, refuse } from '../../offline/input/input-error.ts';
import type { Source } from '../../offline/input/source.ts';
import { formatExcerpt } from '../../policy/format-diagnostic.ts';
import { EvaluationError } from '../../values/errors.ts';
import { formatGoJson } from '../../values/text/go-format.ts';
import type { Json } from '../../values/json.ts';
import { countLines } from '../../values/text-error.ts';
import { parseYamlDocuments } from '../../values/yaml.ts';
import { readSource, readSources } from '../../io/files/read.ts';
import { formatTree } from './tree.ts';

export interface QueryOptions {
  readonly input?: string;
  readonly query?: readonly string[];
  readonly compact?: boolean;
  readonly unquoted?: boolean;
}

export async function query(words: readonly string[], options: QueryOptions): Promise<void> {
  if (words.length === 0 && !options.query && !options.input) refuse('at least one query or input object is required');
  const texts = await readExpressions(words, options.query);
  const queries = texts.map((text) => ({ text, ...withExcerpt(text, compileJmesPath) }));
  const input = await readInput(options.input);
  try {
    for (const { text, run } of queries) {
      const result = run(input, { now: Date.now, random: Math.random });
      const bare = options.unquoted && typeof result === 'string';
      console.log(`# ${text}\n${bare ? result : formatGoJson(result, options.compact ? '' : '  ')}`);
    }
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
    console.error(`error evaluating JMESPath expression: ${error.message}`);
    process.exitCode = 1;
  }
}

export async function parse(words: readonly string[], files?: readonly string[]): Promise<void> {
  for (const text of await readExpressions(words, files)) {
    console.log(`# ${text}\n${formatTree(withExcerpt(text, parseJmesPath))}`);
  }
}

export function describeFunctions(names: readonly string[]): void {
  const wanted = [...new Set(names.length > 0 ? names : FUNCTIONS.keys())].sort();
  for (const definition of wanted.map((name) => FUNCTIONS.get(name) ?? refuse(`unknown function: ${name}`))) {
    console.log(`Name: ${definition.name}\n  Signature: ${signatureOf(definition)}\n  Note:      ${definition.note}\n`);
  }
}

async function readExpressions(words: readonly string[], files: readonly string[] = []): Promise<string[]> {
  const texts = [...words];
  for (const file of words.length + files.length > 0 ? files : ['-'])
    texts.push((await read(file, 'an expression')).text);
  return texts;
}

async function readInput(file = '-'): Promise<Json> {
  const source = await read(file, 'a JSON or YAML value');
  return parsing(source, () => parseYamlDocuments(source.text)).find((document) => document !== null) ?? null;
}

async function read(file: string, what: string): Promise<Source> {
  if (file !== '-') return readSource(file);
  if (process.stdin.isTTY) console.error(`Enter ${what}, then press Ctrl+D.`);
  return (await readSources([file]))[0] as Source;
}

function withExcerpt<T>(text: string, read: (text: string) => T): T {
  try {
    return read(text);
  } catch (error) {
    if (!(error instanceof JmesPathSyntaxError)) throw error;
    const { start, end } = error.span;
    const before = text.slice(0, start);
    const line = countLines(before) + 1;
    const column = start - before.lastIndexOf('\n');
    const excerpt = formatExcerpt({ line, column, length: end - start, lineText: text.split('\n')[line - 1] ?? '' });
    return refuse(`${error.message}\n${excerpt}${error.fix ? `\n  fix: ${error.fix}` : ''}`);
  }
}
