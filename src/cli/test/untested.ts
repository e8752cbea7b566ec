import { dirname } from 'node:path';
import { compile } from '../../engine/compile.ts';
import { identityOf, isDataFile, listFiles, readSource } from '../../io/files/read.ts';
import { InputError } from '../../offline/input/input-error.ts';
import { readManifests } from '../../offline/input/manifests.ts';
import type { Document } from '../../policy/document.ts';
import { isMeantAsPolicy } from '../../policy/intent.ts';
import type { Policy } from '../../runtime/rule.ts';

export interface SuiteFiles {
  /** These paths were searched for suites. */
  readonly roots: readonly string[];
  /** Every file that a suite read, whether as a policy or as a resource. */
  readonly used: ReadonlySet<string>;
}

/** Finds the policies that no suite has read, beneath the roots and beside the files of the `tested` policies. */
export function untestedPolicies({ roots, used }: SuiteFiles, tested: ReadonlySet<string>): Policy[] {
  const folders = new Set([...tested].filter(identityOf).map((file) => dirname(file)));
  const files = [
    ...roots.flatMap((root) => listFiles(root, isDataFile, (name) => !name.startsWith('.') && name !== 'node_modules')),
    ...[...folders].flatMap((folder) => listFiles(folder, isDataFile, () => false)),
  ];
  const unused = new Map(files.map((file) => [identityOf(file) ?? file, file]));
  for (const file of used) unused.delete(identityOf(file) ?? file);
  return [...unused.values()].flatMap((file) => compile(policiesIn(file)).policies);
}

function policiesIn(file: string): Document[] {
  try {
    return readManifests([{ ...readSource(file), inFolder: true }]).filter(({ value }) => isMeantAsPolicy(value));
  } catch (error) {
    // A repository holds files that are not plain YAML, such as a chart's templates, and no suite asked for this one.
    if (!(error instanceof InputError)) throw error;
    console.error(`note: ${file} cannot be read, so coverage leaves out any policy in it`);
    return [];
  }
}
