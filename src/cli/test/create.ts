import { existsSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import type { Expectation, TestFile } from '../../offline/input/file-schemas.ts';
import type { FileReader } from '../../offline/input/source.ts';
import { loadSuite } from '../../offline/suite/load.ts';
import { recordSuite, type Recording } from '../../offline/suite/record.ts';
import { formatYaml } from '../../values/yaml.ts';
import type { CreateTestFlags } from './flags.ts';
import { diskReader, isUrl } from '../../io/files/read.ts';
import { OutputFiles } from '../../io/files/write.ts';
import { refuse } from '../../offline/input/input-error.ts';
import { outsidePorts } from '../../io/outside-ports.ts';
import { counted } from '../terminal.ts';

export async function createTest(flags: CreateTestFlags): Promise<void> {
  const { output = '.' } = flags;
  const file = /\.ya?ml$/.test(output) ? output : join(output, 'kyverno-test.yaml');
  const near = (path: string): string => {
    if (path === '-') refuse('a suite cannot refer to standard input');
    return isUrl(path) ? path : relative(dirname(file), path).replaceAll(sep, '/') || '.';
  };
  const shared: TestFile = {
    policies: flags.policy.map(near),
    resources: flags.resource?.map(near),
    exceptions: flags.exception?.map(near),
    targetResources: flags.targetResource?.map(near),
    variables: flags.values && near(flags.values),
    userinfo: flags.userinfo && near(flags.userinfo),
  };
  const stated = (['pass', 'fail', 'skip'] as const).flatMap((result) =>
    (flags[result] ?? []).map((text) => parseResult(text, result)),
  );
  if (!flags.resource && (stated.length > 0 || flags.values || flags.userinfo || flags.targetResource))
    refuse('results, values, a user and targets belong to resources of your own, so name those with -r');
  const suites = flags.resource
    ? [{ inputs: {}, files: {} }]
    : await (await import('./create-examples.ts')).exampleSuites(flags);
  const texts = new Map([[file, '']]);
  const add = (name: string, text: string): unknown => texts.set(join(dirname(file), name), text);
  for (const [name, text] of suites.flatMap(({ files }) => Object.entries(files))) add(name, text);
  // The new files are written only once every suite has been recorded.
  const reader: FileReader = {
    ...diskReader,
    read: async (path) => (texts.get(path) ? [{ file: path, text: texts.get(path) ?? '' }] : diskReader.read(path)),
  };
  const tests: TestFile[] = [];
  for (const own of suites) {
    const inputs = { ...shared, ...own.inputs };
    const suite = await loadSuite(inputs, { file, text: '', index: 0 }, reader, { outside: outsidePorts({}) });
    const { results, files }: Recording =
      stated.length > 0 ? { results: stated, files: new Map() } : await recordSuite(suite);
    const name = `${flags.name ?? suite.offline.set.policies[0]?.name}${tests.length > 0 ? `-${tests.length + 1}` : ''}`;
    if (results.length > 0)
      tests.push({ apiVersion: 'cli.kyverno.io/v1alpha1', kind: 'Test', metadata: { name }, ...inputs, results });
    for (const [product, resources] of files) add(product, toYaml([...resources]));
  }
  if (tests.length === 0)
    refuse(`no rule matches any ${flags.resource ? 'of these resources' : 'example'}, so there is nothing to test`);
  if (flags.resource && !flags.output) return print(tests[0] as TestFile, texts.size > 1);
  texts.set(file, toYaml(tests));
  const written = new OutputFiles();
  for (const [path, text] of texts) {
    if (existsSync(path) && !flags.force) refuse(`${path} exists; --force replaces it`);
    written.append(path, text);
  }
  written.commit();
  const expectations = counted(tests.flatMap(({ results = [] }) => results).length, 'expectation');
  console.error(`Wrote ${[...texts.keys()].join(', ')} with ${expectations}. Check that they say what you want.`);
}

function toYaml(documents: readonly unknown[]): string {
  return documents.map((each) => formatYaml(each)).join('---\n');
}

/** A printed suite has no files beside it, so it cannot check patched and generated resources. */
function print(test: TestFile, hasProducts: boolean): void {
  const results = test.results?.map((each) =>
    hasProducts ? { ...each, patchedResources: undefined, generatedResource: undefined } : each,
  );
  process.stdout.write(formatYaml({ ...test, results }));
  if (hasProducts) console.error('note: with -o, the suite also checks the patched and generated resources');
}

function parseResult(text: string, result: Expectation['result']): Expectation {
  const [policy, rule, resource, kind, patchedResources, generatedResource] = text
    .split(',')
    .map((part) => part || undefined);
  if (!policy || !resource || !kind) refuse(`--${result} takes POLICY,RULE,RESOURCE,KIND, not "${text}"`);
  return { policy, rule, kind, resources: [resource], result, patchedResources, generatedResource };
}
