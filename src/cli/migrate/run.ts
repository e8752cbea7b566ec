import { type Conversion, convertPolicy, isClassicException, isConvertible } from '../../convert/convert.ts';
import { kindOf, type Resource } from '../../kube/resource.ts';
import { refuse, refuseErrors } from '../../offline/input/input-error.ts';
import { compile } from '../../engine/compile.ts';
import { isCrd } from '../../kube/crd.ts';
import type { Document } from '../../policy/document.ts';
import { isMeantAsPolicy } from '../../policy/intent.ts';
import { findKindDefinition } from '../../policy/kinds.ts';
import { loadDocuments } from '../../io/files/load.ts';
import { counted } from '../terminal.ts';
import { findSuites, resourcesOf } from './find-suites.ts';
import { migrateSuite } from './migrate-suite.ts';
import { report, reportUnused, say } from './report.ts';
import { fileNames, formatDocuments, writeAll } from './write.ts';

export interface MigrateFlags {
  readonly to: 'cel' | 'native';
  readonly output?: string;
  readonly resource?: string[];
}

/** Gives the exit status: 1 if any policy was not converted. The others still are. */
export async function runMigrate(
  paths: readonly string[],
  { to, output, resource = [] }: MigrateFlags,
): Promise<number> {
  const documents = await loadDocuments(paths);
  const policies = documents.filter(({ value }) => isConvertible(value) || isMisspelt(value));
  const exceptions = documents.filter(({ value }) => isClassicException(value));
  if (policies.length === 0) refuse('there is no classic policy to convert');
  const { diagnostics, exceptions: valid } = compile([...policies, ...exceptions]);
  refuseErrors(valid.length < exceptions.length || policies.length === 1 ? diagnostics : []);
  const given = [...(await loadDocuments(resource)), ...documents.filter(({ value }) => isCrd(value))].map(
    ({ value }) => value,
  );
  const suites = await findSuites(policies);
  const done = new Map<Document, Conversion>();
  for (const policy of policies) {
    const tested = suites.filter((suite) => suite.policies.includes(policy)).flatMap(resourcesOf);
    const conversion = withOwnNames(
      policy,
      convertPolicy(policy, { to, exceptions, resources: [...given, ...tested] }),
      done,
    );
    await report(policy, conversion);
    if (conversion.resources.length > 0) done.set(policy, conversion);
  }
  reportUnused(exceptions, policies);
  if (output) {
    const files = fileNames([...done.keys()], output);
    const contents = new Map<string, Resource[]>();
    for (const [policy, file] of files)
      contents.set(file, [...(contents.get(file) ?? []), ...(done.get(policy)?.resources ?? [])]);
    const written = new Map([...contents].map(([file, resources]) => [file, formatDocuments(resources)]));
    for (const suite of to === 'cel' ? suites : []) {
      for (const [file, text] of await migrateSuite(suite, done, files, written)) written.set(file, text);
    }
    writeAll(written);
  } else {
    process.stdout.write(formatDocuments([...done.values()].flatMap(({ resources }) => resources)));
    if (to === 'cel' && suites.length > 0)
      say(`note: give -o FOLDER to have ${counted(suites.length, 'test suite')} rewritten too`);
  }
  say(`${done.size} of ${counted(policies.length, 'policy', 'policies')} converted`);
  return done.size === policies.length ? 0 : 1;
}

/** It is reported as not converted, rather than passed over. */
function isMisspelt(value: Resource): boolean {
  return isMeantAsPolicy(value) && !findKindDefinition(kindOf(value));
}

/** Applied together, a second resource of one name would replace the first. */
function withOwnNames(document: Document, conversion: Conversion, done: ReadonlyMap<Document, Conversion>): Conversion {
  const identity = ({ kind, metadata }: Resource): string =>
    `${kind} ${[metadata?.namespace, metadata?.name].filter(Boolean).join('/')}`;
  const taken = new Set([...done.values()].flatMap(({ resources }) => resources.map(identity)));
  const clash = conversion.resources.map(identity).find((each) => taken.has(each));
  if (!clash) return conversion;
  const message = `${clash} is already written for another policy`;
  return {
    resources: [],
    translations: [],
    diagnostics: [{ severity: 'error', document, path: ['metadata', 'name'], message, fix: 'rename one of them' }],
  };
}
