import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isConvertible, parseYamlDocuments } from './product.js';

export const readDocuments = (file) => parseYamlDocuments(readFileSync(file, 'utf8')).filter(Boolean);

/** The CRDs of the custom kinds that the library's policies are about. */
export function definitionsIn(corpus) {
  const folder = resolve(corpus, 'library', '.chainsaw', 'crds');
  return readdirSync(folder).flatMap((file) => readDocuments(join(folder, file)));
}

/** Each classic policy of the library, with the runs of `kyverno apply` that were recorded for it. */
export function* classicPolicies(corpus, only) {
  const recorded = readFileSync(join(corpus, 'expected.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ apply }) => apply);
  const library = resolve(corpus, 'library');
  const files = readdirSync(library, { recursive: true }).filter(
    (file) => file.endsWith('.yaml') && !dirname(file).includes('/.') && only.test(file),
  );
  for (const file of files.sort()) {
    const path = join(library, file);
    const own = recorded.filter(({ id, apply }) => resolve(corpus, id, apply[0]) === path);
    for (const policy of readDocuments(path).filter(isConvertible)) {
      yield { file, policy, cases: own.map((each) => withInputs(each, corpus)) };
    }
  }
}

function withInputs({ id, apply, verdicts, outputs = [] }, corpus) {
  const given = (flag) =>
    apply.filter((_, at) => apply[at - 1] === flag).flatMap((file) => readDocuments(resolve(corpus, id, file)));
  return {
    resources: given('-r'),
    values: given('-f')[0] ?? {},
    verdicts: verdicts.map(([, rule, kind, namespace, name, result]) => ({ rule, kind, namespace, name, result })),
    outputs: outputs.map((text) => JSON.parse(text)),
  };
}
