import { existsSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import type { Expectation, TestFile } from '../../offline/input/file-schemas.ts';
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
  const inputs: TestFile = {
    policies: flags.policy.map(near),
    resources: flags.resource.map(near),
    exceptions: flags.exception?.map(near),
    targetResources: flags.targetResource?.map(near),
    variables: flags.values && near(flags.values),
    userinfo: flags.userinfo && near(flags.userinfo),
  };
  const suite = await loadSuite(inputs, { file, text: '', index: 0 }, diskReader, { outside: outsidePorts({}) });
  const stated = (['pass', 'fail', 'skip'] as const).flatMap((result) =>
    (flags[result] ?? []).map((text) => parseResult(text, result)),
  );
  const { results, files }: Recording =
    stated.length > 0 ? { results: stated, files: new Map() } : await recordSuite(suite);
  if (results.length === 0) refuse('no rule matches any of these resources, so there is nothing to test');
  const head = {
    apiVersion: 'cli.kyverno.io/v1alpha1',
    kind: 'Test',
    metadata: { name: flags.name ?? suite.offline.set.policies[0]?.name },
  };
  if (!flags.output) {
    const bare = results.map((each) =>
      files.size > 0 ? { ...each, patchedResources: undefined, generatedResource: undefined } : each,
    );
    process.stdout.write(formatYaml({ ...head, ...inputs, results: bare }));
    if (files.size > 0) console.error('note: with -o, the suite also checks the patched and generated resources');
    return;
  }
  const texts = new Map([[file, formatYaml({ ...head, ...inputs, results })]]);
  for (const [name, resources] of files)
    texts.set(join(dirname(file), name), Array.from(resources, (each) => formatYaml(each)).join('---\n'));
  const written = new OutputFiles();
  for (const [path, text] of texts) {
    if (existsSync(path) && !flags.force) refuse(`${path} exists; --force replaces it`);
    written.append(path, text);
  }
  written.commit();
  console.error(
    `Wrote ${[...texts.keys()].join(', ')} with ${counted(results.length, 'expectation')}. Check that they say what you want.`,
  );
}

function parseResult(text: string, result: Expectation['result']): Expectation {
  const [policy, rule, resource, kind, patchedResources, generatedResource] = text
    .split(',')
    .map((part) => part || undefined);
  if (!policy || !resource || !kind) refuse(`--${result} takes POLICY,RULE,RESOURCE,KIND, not "${text}"`);
  return { policy, rule, kind, resources: [resource], result, patchedResources, generatedResource };
}
