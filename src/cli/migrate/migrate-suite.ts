import { basename, dirname, join, relative, resolve } from 'node:path';
import { type Conversion, convertPolicy } from '../../convert/convert.ts';
import { rewriteSuite } from '../../convert/suite.ts';
import type { Resource } from '../../kube/resource.ts';
import type { TestFile } from '../../offline/input/file-schemas.ts';
import type { Document } from '../../policy/document.ts';
import type { JsonObject } from '../../values/json.ts';
import { diskReader, isUrl } from '../../io/files/read.ts';
import type { FoundSuite } from './find-suites.ts';
import { say } from './report.ts';
import { settle } from './settle.ts';
import { formatDocuments } from './write.ts';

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
