import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isClassicException } from '../../convert/convert.ts';
import type { Resource } from '../../kube/resource.ts';
import { type TestFile, testFile } from '../../offline/input/file-schemas.ts';
import { describeError, InputError } from '../../offline/input/input-error.ts';
import { readTypedFile } from '../../offline/input/typed-file.ts';
import type { Document } from '../../policy/document.ts';
import { deepEqual } from '../../values/json.ts';
import { loadDocuments } from '../../io/files/load.ts';
import { diskReader, isUrl, readSource } from '../../io/files/read.ts';
import { say } from './report.ts';

const FILE_NAME = 'kyverno-test.yaml';
const FOLDERS = ['.', '.kyverno-test'];

export interface FoundSuite {
  readonly file: string;
  readonly test: TestFile;
  /** Those of the given policies that it tests. */
  readonly policies: readonly Document[];
  /** Whether those are all that it tests. */
  readonly isCovered: boolean;
  readonly resources: readonly Document[];
  readonly exceptions: readonly Document[];
}

export const resourcesOf = ({ resources }: FoundSuite): Resource[] => resources.map(({ value }) => value);

/** The suites beside the policies. One that cannot be read is reported and passed over. */
export async function findSuites(policies: readonly Document[]): Promise<FoundSuite[]> {
  const folders = policies.flatMap(({ origin }) => (origin && existsSync(origin.file) ? dirname(origin.file) : []));
  const files = new Set(
    folders.flatMap((folder) => FOLDERS.map((within) => join(folder, within, FILE_NAME))).filter(existsSync),
  );
  const suites: FoundSuite[] = [];
  for (const file of files) {
    try {
      const load = (paths: readonly string[] = []): Promise<Document[]> =>
        loadDocuments(paths.filter((path) => !isUrl(path)).map((path) => diskReader.beside(file, path)));
      for (const { value: test } of readTypedFile(readSource(file), testFile)) {
        const tested = (await load(test.policies)).map(({ value }) =>
          policies.find((policy) => deepEqual(policy.value, value)),
        );
        const known = tested.filter((policy) => policy !== undefined);
        const exceptions = (await load(test.exceptions)).filter(({ value }) => isClassicException(value));
        if (known.length > 0)
          suites.push({
            file,
            test,
            policies: known,
            isCovered: known.length === tested.length,
            resources: await load(test.resources),
            exceptions,
          });
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      say(`warning: ${file} is left as it is: ${await describeError(error)}`);
    }
  }
  return suites;
}
