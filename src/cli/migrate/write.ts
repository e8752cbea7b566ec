import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { refuse } from '../../offline/input-error.ts';
import type { Json } from '../../values/json.ts';
import { formatYaml } from '../../values/yaml.ts';
import { filesRead, identityOf, onFile } from '../files/read.ts';
import { printable } from '../terminal.ts';

export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function formatDocuments(values: readonly Json[]): string {
  return values.map((value) => formatYaml(value)).join('---\n');
}

/** Writes nothing at all if any file would replace one that was read. */
export function writeAll(files: ReadonlyMap<string, string>): void {
  for (const file of files.keys()) {
    const identity = onFile(file, () => identityOf(file));
    if (identity && filesRead.has(identity))
      refuse(`${file} is an input, and would be overwritten: choose another folder for -o`);
  }
  for (const [file, text] of files) {
    onFile(file, () => {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, text);
    });
  }
}
