// Finds Kyverno's public cases, which are not part of this project. docs/testing.md says how to assemble them.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const BESIDE_THE_CLONE = fileURLToPath(new URL('../../shared/corpus', import.meta.url));

/** The folder that is given, or else $THYRA_CORPUS, or else the one beside the clone. A named folder must exist. */
export function findCorpus(given = process.env.THYRA_CORPUS) {
  if (!given) return existsSync(BESIDE_THE_CLONE) ? BESIDE_THE_CLONE : undefined;
  if (!existsSync(given)) throw new Error(`there is no folder ${given}`);
  return resolve(given);
}

export function requireCorpus(given) {
  const corpus = findCorpus(given);
  if (corpus) return corpus;
  throw new Error(
    "Name a folder of Kyverno's public cases, or set THYRA_CORPUS. docs/testing.md says how to assemble it.",
  );
}
