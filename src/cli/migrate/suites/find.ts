import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isClassicException } from '../../../convert/convert.ts';
import { isDataFile, isUrl, listFiles, loadDocuments } from '../../../io/files/read.ts';
import type { Resource } from '../../../kube/resource.ts';
import { type TestFile, testFile } from '../../../offline/input/file-schemas.ts';
import { describeError, InputError } from '../../../offline/input/input-error.ts';
import { readTypedFile } from '../../../offline/input/typed-file.ts';
import type { Document, DocumentOrigin } from '../../../policy/document.ts';
import { isObject, type Json, type JsonPath } from '../../../values/json.ts';
import { say } from '../report.ts';
import { type PolicyRepository, shown } from '../repository.ts';

const FILE_NAME = 'kyverno-test.yaml';
const FOLDERS = ['.', '.kyverno-test'];

/** The fields of a test, and of its parts, that name files. */
const PATH_FIELDS = new Set(
  `policies exceptions resources targetResources paramResources clusterResources variables userinfo context jsonPayload
   jsonPayloads httpPayloads envoyPayloads`.split(/\s+/),
);
const INNER_PATH_FIELDS = new Set([
  'patchedResources',
  'generatedResource',
  'generatedResources',
  'cloneSourceResource',
  'resourceFiles',
]);

export interface FoundSuite {
  readonly file: string;
  readonly test: TestFile;
  readonly origin: DocumentOrigin;
  readonly policies: readonly Document[];
  /** These are the classic exceptions that the suite loads. */
  readonly exceptions: readonly Document[];
  readonly resources: readonly Resource[];
  readonly resourceFiles: readonly string[];
}

/** Every path that a test names, with its place in the test. */
export function pathsIn(test: TestFile): { place: JsonPath; path: string }[] {
  const within = (value: Json | undefined, place: JsonPath): ReturnType<typeof pathsIn> => {
    if (Array.isArray(value)) return value.flatMap((item, at) => within(item, [...place, at]));
    return typeof value === 'string' && value && !isUrl(value) ? [{ place, path: value }] : [];
  };
  return Object.entries(test as Record<string, Json>).flatMap(([field, value]) => {
    if (PATH_FIELDS.has(field)) return within(value, [field]);
    return (Array.isArray(value) ? value : []).flatMap((item, at) =>
      Object.entries(isObject(item) ? item : {}).flatMap(([key, inner]) =>
        INNER_PATH_FIELDS.has(key) ? within(inner, [field, at, key]) : [],
      ),
    );
  });
}

/** The suites in the repository's folders and beside its named files. One that cannot be read is reported. */
export async function findSuites(
  repository: PolicyRepository,
  documentsIn: (file: string) => Promise<Document[]>,
): Promise<FoundSuite[]> {
  const beside = [...repository.named].flatMap((file) =>
    FOLDERS.map((within) => join(dirname(file), within, FILE_NAME)),
  );
  const files = new Set([
    ...[...repository.files].filter((file) => basename(file) === FILE_NAME),
    ...beside.filter(existsSync),
  ]);
  const suites: FoundSuite[] = [];
  for (const file of [...files].sort()) {
    const filesOf = (paths: readonly string[] = []): string[] =>
      paths.filter((path) => !isUrl(path)).flatMap((path) => listFiles(resolve(dirname(file), path), isDataFile));
    const load = async (paths?: readonly string[]): Promise<Document[]> =>
      (await Promise.all(filesOf(paths).map(documentsIn))).flat();
    try {
      for (const { value: test, origin } of readTypedFile(repository.source(file), testFile)) {
        if (!filesOf(test.policies).some((each) => repository.files.has(each))) continue;
        const policies = await load(test.policies);
        const resourceFiles = filesOf(test.resources);
        const resources = policies.some(({ value }) => value.apiVersion?.startsWith('kyverno.io/'))
          ? await loadDocuments(resourceFiles)
          : [];
        const exceptions = (await load(test.exceptions)).filter(({ value }) => isClassicException(value));
        suites.push({
          file,
          test,
          origin,
          policies,
          exceptions,
          resourceFiles,
          resources: resources.map(({ value }) => value),
        });
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      say(`warning: ${shown(file)} is left as it is: ${await describeError(error)}`);
    }
  }
  for (const { file, test } of suites)
    for (const path of [file, ...pathsIn(test).map((each) => resolve(dirname(file), each.path))])
      repository.include(path);
  return suites;
}
