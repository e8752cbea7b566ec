import { compile } from '../../engine/compile.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import type { DocumentOrigin } from '../../policy/document.ts';
import type { Ports } from '../../runtime/ports.ts';
import { clusterResourceFile, type TestFile } from '../input/file-schemas.ts';
import { variablesIn } from '../input/given-values.ts';
import { refuseErrors } from '../input/input-error.ts';
import type { OfflineContext } from '../judge.ts';
import { findManifests, manifestOf, type Manifest } from '../input/manifests.ts';
import { isException, isMeantAsPolicy } from '../../policy/intent.ts';
import type { FileReader, Source } from '../input/source.ts';
import { payloadSubjects, resourceSubject, type Subject } from '../input/subject.ts';
import { loadOfflineContext } from '../context.ts';
import { readTypedFile } from '../input/typed-file.ts';

export interface Suite {
  readonly test: TestFile;
  readonly origin: DocumentOrigin;
  readonly offline: OfflineContext;
  /** Each subject has the name that expectations use for it: that of a resource, or the path of a payload. */
  readonly subjects: readonly { name: string; subject: Subject }[];
  readonly warnings: readonly string[];
  /** The resources in a file that the test names. */
  resourcesIn(path: string): Promise<Resource[]>;
}

interface SuiteOptions {
  readonly trace?: boolean | undefined;
  readonly outside?: Partial<Ports> | undefined;
}

/** Reads all that a test file names. Throws an InputError, also for a policy that is not valid. */
export async function loadSuite(
  test: TestFile,
  origin: DocumentOrigin,
  files: FileReader,
  options: SuiteOptions = {},
): Promise<Suite> {
  const beside = (path: string | undefined): string | undefined => path && files.beside(origin.file, path);
  const sources = async (paths: readonly string[] = []): Promise<Source[]> =>
    (await Promise.all([...new Set(paths)].map((path) => files.read(files.beside(origin.file, path))))).flat();
  const manifests = async (paths?: readonly string[]): Promise<Manifest[]> =>
    findManifests(await sources(paths)).manifests;
  const values = async (paths?: readonly string[]): Promise<Resource[]> =>
    (await manifests(paths)).map((each) => each.read().value);

  const written = (await manifests(test.policies)).map((manifest) => manifest.read());
  const policies = written.filter(({ value }) => isMeantAsPolicy(value) && !isException(value));
  const exceptions = (await manifests(test.exceptions))
    .map((each) => each.read())
    .filter(({ value }) => isMeantAsPolicy(value));

  const resources = await manifests(test.resources);
  const clusters = (await sources(test.clusterResources)).flatMap((source) =>
    readTypedFile(source, clusterResourceFile),
  );
  const cloneSources = (test.results ?? []).flatMap(({ cloneSourceResource }) => cloneSourceResource || []);
  const globalContextEntries = await Promise.all(
    (test.globalContextEntries ?? []).map(async (entry) =>
      entry.resourceFiles ? { ...entry, resources: await values(entry.resourceFiles) } : entry,
    ),
  );
  const { warnings: unread, ...context } = await loadOfflineContext(
    {
      manifests: [
        ...(await manifests([...cloneSources, ...(test.targetResources ?? []), ...(test.paramResources ?? [])])),
        ...clusters.flatMap(({ value }) => value.spec?.resources ?? []).map(manifestOf),
        ...(await manifests(clusters.flatMap(({ value }) => value.spec?.crds ?? []))),
        ...resources,
        ...written.filter(({ value }) => !isMeantAsPolicy(value)).map(({ value }) => manifestOf(value)),
      ],
      valuesFile: beside(test.variables),
      values: test.values,
      userInfoFile: beside(test.userinfo),
      contextFile: beside(test.context),
      mocks: { apiCallResponses: test.apiCallResponses, globalContextEntries },
      outside: options.outside,
    },
    files,
  );
  const set = compile([...policies, ...exceptions], {
    trace: options.trace,
    givenVariables: variablesIn(context.values),
  });
  refuseErrors(set.diagnostics);

  const discovery = context.ports.discovery();
  const { subjects, warnings } = withoutRepeats(resources.map((each) => resourceSubject(each.read(), discovery)));
  const payloads = {
    JSON: [...(test.jsonPayloads ?? []), ...(test.jsonPayload ? [test.jsonPayload] : [])],
    HTTP: test.httpPayloads,
    Envoy: test.envoyPayloads,
  };
  for (const mode of ['JSON', 'HTTP', 'Envoy'] as const) {
    for (const name of new Set(payloads[mode])) {
      const found = (await sources([name])).flatMap((source) => payloadSubjects(source, mode));
      subjects.push(...found.map((subject) => ({ name, subject })));
    }
  }
  const expected = new Map<string, Promise<Resource[]>>();
  const resourcesIn = (path: string): Promise<Resource[]> => {
    const found =
      expected.get(path) ??
      values([path]).then((all) => all.map((value) => resourceSubject({ value }, discovery).resource));
    expected.set(path, found);
    return found;
  };
  return { test, origin, offline: { set, ...context }, subjects, warnings: [...unread, ...warnings], resourcesIn };
}

function withoutRepeats(all: readonly Subject[]): { subjects: Suite['subjects'][number][]; warnings: string[] } {
  const first = new Map<string, Suite['subjects'][number]>();
  const warnings: string[] = [];
  for (const subject of all) {
    const { group, kind } = kindOf(subject.resource);
    const { metadata } = subject.resource;
    const [namespace, name] = [metadata?.namespace ?? '', metadata?.name ?? ''];
    const key = `${group}/${kind}/${namespace}/${name}`;
    if (first.has(key)) warnings.push(`${kind} ${name} is given twice, and only the first is tested`);
    else first.set(key, { name, subject });
  }
  return { subjects: [...first.values()], warnings };
}
