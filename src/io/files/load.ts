import { readManifests } from '../../offline/input/manifests.ts';
import type { Document } from '../../policy/document.ts';
import { readSources } from './read.ts';

/** Reads every manifest in some files and folders. Throws an InputError. */
export async function loadDocuments(paths: readonly string[]): Promise<Document[]> {
  return readManifests(await readSources(paths));
}
