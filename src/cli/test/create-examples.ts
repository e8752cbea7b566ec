// `create test` with no resources: the prover makes up the examples.
import { readSources } from '../../io/files/read.ts';
import type { TestFile } from '../../offline/input/file-schemas.ts';
import { refuseErrors } from '../../offline/input/input-error.ts';
import { compile } from '../../engine/compile.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import { findExamples } from '../../prove/examples.ts';
import type { Witness } from '../../prove/witness.ts';
import { formatYaml } from '../../values/yaml.ts';
import { readExceptions, readPolicies } from '../apply/policies.ts';
import { locationOf, prefixOf, witnessFiles } from '../formats/witness.ts';
import type { CreateTestFlags } from './flags.ts';

/** The inputs of one suite, and the texts of the new files that they name. */
export interface ExampleSuite {
  readonly inputs: Partial<TestFile>;
  readonly files: Readonly<Record<string, string>>;
}

/** A suite has one operation, user and cluster, so examples that need different ones go in different suites. */
export async function exampleSuites(flags: CreateTestFlags): Promise<ExampleSuite[]> {
  const { documents, supporting } = await readPolicies(flags.policy, {}, readSources);
  const all = [...documents, ...(await readExceptions(flags.exception ?? [], readSources))];
  refuseErrors(compile(all).diagnostics);
  const { examples, gaps } = findExamples(all, { crds: supporting.map((manifest) => manifest.read().value) });
  for (const gap of gaps) console.error(`${prefixOf(await locationOf(gap))}warning: ${gap.construct}`);
  const groups: { key: string; members: Witness[] }[] = [];
  for (const example of examples) {
    const key = formatYaml([valuesFor(example), witnessFiles(example)]);
    const group = groups.find(
      (each) => each.key === key && each.members.every((member) => nameOf(member) !== nameOf(example)),
    );
    if (group) group.members.push(example);
    else groups.push({ key, members: [example] });
  }
  return groups.map(({ members }, at) => suiteOf(members, at === 0 ? '' : `-${at + 1}`));
}

function nameOf({ object, name }: Witness): string | undefined {
  return name ?? object.metadata?.name;
}

function valuesFor({ operation, object, oldObject, subResource }: Witness): TestFile['values'] {
  if (operation === 'CREATE' && !subResource) return undefined;
  const isChanged = operation === 'UPDATE' && oldObject && formatYaml(oldObject) !== formatYaml(object);
  const globalValues = { 'request.operation': operation, ...(isChanged && { 'request.oldObject': oldObject }) };
  if (!subResource || !/^Pod(?:\w+Options)?$/.test(String(object.kind))) return { globalValues };
  const subresource = { name: `pods/${subResource}`, kind: object.kind, ...parseApiVersion(String(object.apiVersion)) };
  return {
    globalValues,
    subresources: [{ subresource, parentResource: { name: 'pods', kind: 'Pod', version: 'v1' } }],
  };
}

function suiteOf(members: readonly Witness[], suffix: string): ExampleSuite {
  const first = members[0] as Witness;
  const { user, context } = witnessFiles(first);
  // The body of a connection has no metadata, so a manifest carries the name of its Pod.
  const manifests = members.map(({ object, name, namespace = '' }) =>
    name ? { ...object, metadata: { name, namespace } } : object,
  );
  const [examplesFile, userFile, contextFile] = ['examples', 'user', 'context'].map(
    (stem) => `${stem}${suffix}.yaml`,
  ) as [string, string, string];
  return {
    inputs: {
      resources: [examplesFile],
      values: valuesFor(first),
      userinfo: user && userFile,
      context: context && contextFile,
    },
    files: {
      [examplesFile]: manifests.map((manifest) => formatYaml(manifest)).join('---\n'),
      ...(user && { [userFile]: user }),
      ...(context && { [contextFile]: context }),
    },
  };
}
