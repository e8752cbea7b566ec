import { allOrErrors, InputError, refuse } from '../../offline/input/input-error.ts';
import { findManifests, manifestOf, type Manifest } from '../../offline/input/manifests.ts';
import type { Source } from '../../offline/input/source.ts';
import { isException, isMeantAsPolicy, supportsPolicies } from '../../policy/intent.ts';
import type { Document } from '../../policy/document.ts';
import type { InputReader } from '../../io/files/inputs.ts';
import type { InputFlags } from '../input-flags.ts';
import { counted } from '../terminal.ts';

export async function readPolicies(
  paths: readonly string[],
  flags: InputFlags,
  read: InputReader,
): Promise<{ documents: Document[]; supporting: Manifest[] }> {
  const documents: Document[] = [];
  const supporting: Manifest[] = [];
  let skipped = 0;
  const add = (source: Source): void => {
    const found = findManifests([source]);
    const all = found.manifests.map((manifest) => manifest.read());
    const policies = all.filter(({ value }) => isMeantAsPolicy(value));
    const others = all.filter(({ value }) => supportsPolicies(value));
    if (!source.inFolder && policies.length + others.length + found.skipped === 0) {
      throw new InputError(
        `${source.file}: error: the file holds no policy\n  fix: if it holds resources, put -r before it`,
      );
    }
    documents.push(...policies);
    supporting.push(...others.map(({ value }) => manifestOf(value)));
    skipped += found.skipped + all.length - policies.length - others.length;
  };
  await allOrErrors((await read(paths, flags)).map((source) => async () => add(source)));
  if (skipped > 0)
    console.error(
      `note: skipped ${counted(skipped, 'document')} among the policies that ${skipped === 1 ? 'is' : 'are'} no policy`,
    );
  const used = flags.exceptionsWithinPolicies ? documents : documents.filter(({ value }) => !isException(value));
  if (used.length < documents.length)
    console.error('note: the exceptions among the policies count only with --exceptions-within-policies');
  if (paths.length > 0 && documents.every(({ value }) => isException(value)))
    refuse(`no policies in ${paths.join(', ')}`);
  return { documents: used, supporting };
}

export async function readExceptions(paths: readonly string[], read: InputReader): Promise<Document[]> {
  const documents = findManifests(await read(paths)).manifests.map((manifest) => manifest.read());
  const exceptions = documents.filter(
    ({ value }) => isException(value) || (isMeantAsPolicy(value) && /Exc/i.test(String(value.kind))),
  );
  if (paths.length > 0 && exceptions.length === 0) console.error(`warning: no exceptions in ${paths.join(', ')}`);
  return exceptions;
}
