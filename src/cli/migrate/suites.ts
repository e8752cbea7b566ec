import { existsSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { type Conversion, convertPolicy, isClassicException } from '../../convert/convert.ts';
import { rewriteSuite } from '../../convert/suite.ts';
import type { Resource } from '../../kube/resource.ts';
import { type Expectation, type TestFile, testFile } from '../../offline/file-schemas.ts';
import { describeError, InputError } from '../../offline/input-error.ts';
import type { FileReader } from '../../offline/source.ts';
import { loadSuite } from '../../offline/suite/load.ts';
import { runSuite } from '../../offline/suite/run.ts';
import { readTypedFile } from '../../offline/typed-file.ts';
import type { Document } from '../../policy/document.ts';
import { deepEqual, type JsonObject } from '../../values/json.ts';
import { loadDocuments } from '../files/load.ts';
import { diskReader, isUrl, readSource } from '../files/read.ts';
import { counted } from '../terminal.ts';
import { formatDocuments, say } from './write.ts';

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

/** The files of the suite for the converted policies, beside them. Its resources stay where they are. */
export async function migrateSuite(
  suite: FoundSuite,
  done: ReadonlyMap<Document, Conversion>,
  outputs: ReadonlyMap<Document, string>,
  written: ReadonlyMap<string, string>,
): Promise<Map<string, string>> {
  const { file, test, policies, exceptions } = suite;
  const conversions = policies.map((policy) =>
    exceptions.length > 0 && done.has(policy) ? convertPolicy(policy, { exceptions }) : done.get(policy),
  );
  if (
    !suite.isCovered ||
    !conversions.every((conversion): conversion is Conversion => Boolean(conversion?.resources.length))
  ) {
    say(`warning: ${file} is not rewritten, since it tests something that was not converted`);
    return new Map();
  }
  const places = [...new Set(policies.flatMap((policy) => outputs.get(policy) ?? []))];
  const folder = join(dirname(places[0] ?? '.'), '.kyverno-test');
  const files = new Map<string, string>();
  const all = conversions.flatMap(({ resources }) => resources);
  const isException = ({ kind }: Resource): boolean => kind === 'PolicyException';
  const own = (name: string, resources: readonly Resource[]): string[] => {
    if (resources.length > 0) files.set(join(folder, name), formatDocuments(resources));
    return resources.length > 0 ? [name] : [];
  };
  // A suite with exceptions has copies of its own, since a test lists those apart and they can change the policy.
  const lists =
    all.some(isException) || exceptions.length > 0
      ? {
          policies: own(
            'policies.yaml',
            all.filter((each) => !isException(each)),
          ),
          exceptions: own('exceptions.yaml', exceptions.length > 0 ? all.filter(isException) : []),
        }
      : { policies: places.map((place) => relative(folder, place)), exceptions: [] };
  const converted = policies.map(({ value }, at) => ({
    name: value.metadata?.name ?? '',
    translations: conversions[at]?.translations ?? [],
  }));
  const relocate = (path: string): string => (isUrl(path) ? path : relative(folder, diskReader.beside(file, path)));
  const rewritten = rewriteSuite(test as JsonObject, converted, lists, relocate) as TestFile;
  const target = join(folder, basename(file));
  const settled = await settle(
    rewritten,
    target,
    new Map([...written, ...files].map(([path, text]) => [resolve(path), text])),
  );
  const earlier = written.get(target);
  return files.set(target, `${earlier ? `${earlier}---\n` : ''}${formatDocuments([settled as JsonObject])}`);
}

/** The languages draw the line between `pass` and `skip` differently, so those two are exchanged where that is all. */
async function settle(test: TestFile, file: string, unwritten: ReadonlyMap<string, string>): Promise<TestFile> {
  const reader: FileReader = {
    beside: diskReader.beside,
    read: async (path) =>
      unwritten.has(resolve(path)) ? [{ file: path, text: unwritten.get(resolve(path)) ?? '' }] : diskReader.read(path),
  };
  try {
    const suite = await loadSuite(test, { file, text: '', index: 0 }, reader);
    const holds = async (expectation: Expectation): Promise<boolean> =>
      (await runSuite({ ...suite, test: { ...test, results: [expectation], checks: [] } })).rows.every(
        ({ passed }) => passed,
      );
    const results: Expectation[] = [];
    let failing = 0;
    for (const expectation of test.results ?? []) {
      if (await holds(expectation)) {
        results.push(expectation);
        continue;
      }
      const other = { pass: 'skip', skip: 'pass' }[expectation.result as string] as Expectation['result'] | undefined;
      const byResult = new Map<Expectation['result'], (string | undefined)[]>();
      for (const name of expectation.resources ?? [undefined]) {
        const single = { ...expectation, ...(name && { resources: [name] }) };
        const isRight = await holds(single);
        const isOther = !isRight && other !== undefined && (await holds({ ...single, result: other }));
        if (!isRight && !isOther) failing++;
        const result = isOther ? other : expectation.result;
        byResult.set(result, [...(byResult.get(result) ?? []), name]);
      }
      for (const [result, names] of byResult)
        results.push({ ...expectation, result, ...(expectation.resources && { resources: names as string[] }) });
    }
    if (failing > 0)
      say(
        `warning: ${file}: ${counted(failing, 'expectation')} will fail; values that stood in for lookups or the request need a context file now`,
      );
    return { ...test, results };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    say(`warning: ${file} could not be run: ${await describeError(error)}`);
    return test;
  }
}
