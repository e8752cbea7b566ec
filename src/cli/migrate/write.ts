import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { refuse } from '../../offline/input/input-error.ts';
import type { Document } from '../../policy/document.ts';
import type { Json } from '../../values/json.ts';
import { formatYaml } from '../../values/yaml.ts';
import { filesRead, identityOf, onFile } from '../../io/files/read.ts';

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

/** Each file keeps its name, and as much of its folder as tells it from the others. */
export function fileNames(policies: readonly Document[], output: string): Map<Document, string> {
  const sourceOf = ({ origin }: Document): string =>
    resolve(
      /\.ya?ml$/.test(origin?.file ?? '')
        ? (origin?.file ?? '')
        : `${basename(origin?.file ?? '').replaceAll(/[^\w.-]/g, '') || 'policies'}.yaml`,
    );
  const sources = policies.map(sourceOf);
  let root = dirname(sources[0] ?? '.');
  while (sources.some((source) => relative(root, source).startsWith('..')) && root !== dirname(root))
    root = dirname(root);
  return new Map(policies.map((policy) => [policy, join(output, relative(root, sourceOf(policy)))]));
}
