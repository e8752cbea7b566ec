// `thyra migrate` turns a repository of classic policies into one of CEL policies. It converts each policy, and then
// rewrites what refers to the policies: exceptions, kustomizations and test suites. Nothing is written until the end.
import { dirname } from 'node:path';
import { catalogOf } from '../../convert/catalog.ts';
import { compile } from '../../engine/compile.ts';
import { loadDocuments } from '../../io/files/read.ts';
import { isCrd } from '../../kube/crd.ts';
import { refuse, refuseErrors } from '../../offline/input/input-error.ts';
import { REFUSED } from '../../policy/document.ts';
import { groupBy } from '../../values/group-by.ts';
import { markdownSummary, NAME_MAP, nameMap } from '../formats/migration.ts';
import { counted, printable } from '../terminal.ts';
import { type Contents, readContents } from './contents.ts';
import { Overlays } from './kustomize/overlays.ts';
import { rewriteKustomization } from './kustomize/write.ts';
import {
  convertWithExceptions,
  isConverted,
  keptClassic,
  optionsFor,
  type PolicyMigration,
  policiesNamedBy,
  policyKey,
  withOwnNames,
} from './plan.ts';
import { report, say } from './report.ts';
import { PolicyRepository, shown } from './repository.ts';
import {
  exceptionReplacement,
  formatReplacement,
  policyReplacement,
  type Replacement,
  rewriteFile,
} from './rewrite.ts';
import { rewriteSuites } from './suites/rewrite.ts';

export interface MigrateFlags {
  readonly to: 'cel' | 'native';
  readonly output?: string;
  readonly inPlace?: boolean;
  readonly resource?: string[];
  readonly kyvernoVersion?: string;
  readonly cluster?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** Returns the exit status, which is 1 if a policy was not converted or a test no longer passes. */
export async function runMigrate(paths: readonly string[], flags: MigrateFlags): Promise<number> {
  if (flags.inPlace && paths.some((path) => path === '-' || /^https?:/.test(path)))
    refuse('--in-place needs files or folders on this machine');
  const repository = await PolicyRepository.open(paths, flags.output);
  const contents = await readContents(repository);
  checkInputs(contents);
  const { outcomes, overlays } = withoutBlockedConversions(
    await convertAll(contents, flags),
    contents,
    repository.root,
  );
  for (const outcome of outcomes) await report(outcome);
  const replacements = [
    ...outcomes.filter(isConverted).map(policyReplacement),
    ...contents.exceptions.flatMap((exception) => exceptionReplacement(exception, outcomes)),
  ];

  let isGreen = true;
  if (flags.output === undefined && !flags.inPlace) {
    const written = replacements.filter(({ successors }) => successors.length > 0);
    process.stdout.write(written.map(formatReplacement).join('---\n'));
    if (contents.suites.length + contents.kustomizations.length > 0)
      say('note: give -o FOLDER or --in-place to have test suites and kustomizations rewritten too');
  } else {
    isGreen = await migrateRepository({ repository, contents, outcomes, overlays, replacements }, flags.output);
  }
  const count = outcomes.filter(isConverted).length;
  say(`${count} of ${counted(outcomes.length, 'policy', 'policies')} converted`);
  return isGreen && count === outcomes.length && contents.unreadable.length === 0 ? 0 : 1;
}

function checkInputs({ policies, exceptions }: Contents): void {
  if (policies.length === 0) refuse('there is no classic policy to convert');
  // Among several policies an invalid one is reported with the others. A faulty exception could concern any of them.
  const { diagnostics } = compile(policies.length === 1 ? [...policies, ...exceptions] : exceptions);
  refuseErrors(diagnostics.filter(({ code }) => code !== REFUSED));
  const given = new Set(policies.map(({ value }) => policyKey(value)));
  for (const exception of exceptions) {
    for (const name of policiesNamedBy(exception).filter((each) => !given.has(each)))
      say(`warning: the exception ${exception.value.metadata?.name} also names ${name}, which was not given`);
  }
}

async function convertAll(contents: Contents, flags: MigrateFlags): Promise<PolicyMigration[]> {
  const given = (await loadDocuments(flags.resource ?? [])).map(({ value }) => value);
  const live = flags.cluster ? await (await import('./cluster.ts')).readKinds(flags) : undefined;
  const crds = [...(live?.crds ?? []), ...contents.crds, ...given.filter(isCrd)];
  const distinct = [...new Map(crds.map((crd) => [crd.metadata?.name ?? crd, crd])).values()];
  const { to, kyvernoVersion } = flags;
  const common = { to, kyvernoVersion, resources: given, catalog: catalogOf(distinct, live?.discovery) };
  return contents.policies.map((policy) =>
    convertWithExceptions(policy, contents.exceptions, optionsFor(policy, contents, common)),
  );
}

/** Keeps classic each policy whose conversion would break a kustomization or take another policy's name. */
function withoutBlockedConversions(
  converted: readonly PolicyMigration[],
  contents: Contents,
  root: string,
): { outcomes: PolicyMigration[]; overlays: Overlays } {
  const first = new Overlays(contents, converted, root);
  const possible = converted.map((outcome) => {
    const obstacle = first.obstacles.get(outcome.policy);
    return obstacle ? keptClassic(outcome, `cannot convert this policy: ${obstacle}`) : outcome;
  });
  const outcomes = withOwnNames(possible, contents, (one, other) => first.areDeployedTogether(one, other));
  const isSame = outcomes.filter(isConverted).length === converted.filter(isConverted).length;
  return { outcomes, overlays: isSame ? first : new Overlays(contents, outcomes, root) };
}

interface Plan {
  readonly repository: PolicyRepository;
  readonly contents: Contents;
  readonly outcomes: readonly PolicyMigration[];
  readonly overlays: Overlays;
  readonly replacements: readonly Replacement[];
}

/** Returns whether every expectation that passed before still does. */
async function migrateRepository(plan: Plan, output: string | undefined): Promise<boolean> {
  const { repository, contents, outcomes } = plan;
  for (const [file, own] of groupBy(plan.replacements, ({ document }) => contents.fileOf.get(document) ?? ''))
    repository.change(file, rewriteFile(file, repository.source(file).text, own));
  const overlays = rewriteKustomizations(plan);
  const suites = await rewriteSuites(contents, outcomes, repository, output);
  for (const { file, problems } of suites) for (const problem of problems) say(`warning: ${shown(file)}: ${problem}`);
  const migration = { root: repository.root, contents, outcomes, suites, overlays, leftovers: leftoversOf(plan) };
  if (outcomes.some(isConverted)) repository.change(repository.freePath(repository.root, NAME_MAP), nameMap(migration));
  repository.write(output);
  process.stdout.write(printable(markdownSummary(migration)));
  return suites.every(({ isBroken }) => !isBroken);
}

/** Returns the files of the kustomizations that changed. */
function rewriteKustomizations({ repository, contents: { kustomizations }, overlays }: Plan): string[] {
  const folders = new Set(kustomizations.map(({ file }) => dirname(file)));
  const seesAll = kustomizations.every(
    ({ resources, value }) =>
      !value['helmCharts'] && resources.every((path) => repository.files.has(path) || folders.has(path)),
  );
  const removed = [...overlays.overlays].flatMap(([each, overlay]) =>
    rewriteKustomization(each, overlay, repository, seesAll),
  );
  const used = kustomizations.flatMap(({ patches }) => patches.filter((entry) => !removed.includes(entry)));
  for (const { file } of removed) if (file && !used.some((entry) => entry.file === file)) repository.change(file, null);
  return kustomizations.map(({ file }) => file).filter((file) => repository.isChanged(file));
}

/** Files such as Chainsaw tests and Flux patches, which name a converted policy beside its classic kind. */
function leftoversOf({ repository, contents, outcomes }: Plan): string[] {
  const names = new Set(outcomes.filter(isConverted).map(({ policy }) => policy.value.metadata?.name));
  const policyFiles = new Set(contents.policies.map((policy) => contents.fileOf.get(policy)));
  return repository.texts().flatMap(([file, text]) => {
    if (repository.isChanged(file) || policyFiles.has(file) || !/kind"?: *["']?(?:Cluster)?Policy\b/.test(text))
      return [];
    return text.match(/[\w.-]+/g)?.some((word) => names.has(word)) ? file : [];
  });
}
