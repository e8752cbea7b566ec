// The two records of a migration: a description for the pull request, and a map of old names to new.
import { stringify } from 'csv-stringify/sync';
import { relative } from 'node:path';
import type { Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import { groupBy } from '../../values/group-by.ts';
import { counted } from '../terminal.ts';
import type { Contents } from '../migrate/contents.ts';
import { isConverted, type PolicyMigration } from '../migrate/plan.ts';
import { evidenceOf } from '../migrate/report.ts';
import type { SuiteResult } from '../migrate/suites/rewrite.ts';

export const NAME_MAP = 'migrated-names.csv';

export interface Migration {
  readonly root: string;
  readonly contents: Contents;
  readonly outcomes: readonly PolicyMigration[];
  readonly suites: readonly SuiteResult[];
  /** The kustomizations whose patches were rewritten. */
  readonly overlays: readonly string[];
  /** The files that were copied as they are, and still spell a classic kind. */
  readonly leftovers: readonly string[];
}

/** Has a row for each rule, autogen's too, since reports and metrics name those. */
export function nameMap({ root, contents, outcomes }: Migration): string {
  const row = (old: Document, rule: string, { kind, metadata }: Resource): (string | undefined)[] => {
    const file = relative(root, contents.fileOf.get(old) ?? root);
    return [old.value.kind, old.value.metadata?.namespace, old.value.metadata?.name, rule, kind, metadata?.name, file];
  };
  const rows = outcomes
    .filter(isConverted)
    .flatMap(({ policy, conversion, exceptions }) => [
      ...conversion.translations.flatMap(({ rules, resources: [written = {}] }) =>
        rules.map((rule) => row(policy, rule, written)),
      ),
      ...[...exceptions].flatMap(([old, successors]) => successors.map((written) => row(old, '', written))),
    ]);
  const header = ['oldKind', 'namespace', 'oldName', 'oldRule', 'newKind', 'newName', 'file'];
  // A spreadsheet would run a cell that starts like a formula.
  return stringify([header, ...rows], { escape_formulas: true, quoted_match: /[\r\n]/ });
}

/** Text from a policy must not become markup, a mention or a new cell. */
function escaped(text: string): string {
  return text.replaceAll(/[\\`*_[\]<>|&@#!~]/g, '\\$&').replaceAll(/\s+/g, ' ');
}

function code(text = ''): string {
  return /^[\w./ -]+$/.test(text) ? `\`${text}\`` : escaped(text);
}

function section(title: string, lead: string, lines: readonly string[], head: readonly string[] = []): string[] {
  const table = head.length > 0 ? [`| ${head.join(' | ')} |`, `|${' --- |'.repeat(head.length)}`] : [];
  return lines.length === 0 ? [] : [`## ${title}`, lead, [...table, ...lines].join('\n')];
}

export function markdownSummary(migration: Migration): string {
  const { root, contents, outcomes, suites, overlays, leftovers } = migration;
  const path = (file = root): string => code(relative(root, file));
  const nameOf = ({ policy }: PolicyMigration): string => code(policy.value.metadata?.name);
  const converted = outcomes.filter(isConverted);
  const isNative = outcomes.some(({ options }) => options.to === 'native');
  const version = outcomes[0]?.options.kyvernoVersion;
  const runner = isNative ? 'the API server' : version ? `Kyverno ${version} or Thyra` : 'Thyra';
  const successors = ({ conversion }: PolicyMigration): string =>
    conversion.resources
      .filter(({ kind }) => !kind?.endsWith('Binding'))
      .map(({ kind, metadata }) => `${kind} ${code(metadata?.name)}`)
      .join('<br>');
  const needs = groupBy(
    converted.flatMap((outcome) => (outcome.conversion.requirements ?? []).map((each) => ({ ...each, outcome }))),
    ({ feature, since }) => `${since === 'Thyra' ? 'Thyra' : `Thyra or Kyverno ${since}`}, for ${escaped(feature)}`,
  );
  const generates = converted.filter(({ conversion }) =>
    conversion.resources.some(({ kind }) => kind?.endsWith('GeneratingPolicy')),
  );
  const parts = [
    `# Migrate Kyverno policies to ${isNative ? 'native admission policies' : 'CEL'}`,
    `This converts ${converted.length} of ${counted(outcomes.length, 'classic policy', 'classic policies')}, for ${runner} to run. ` +
      `${code(NAME_MAP)} maps each old policy and rule to its new name, for alerts and dashboards.`,
    ...section(
      'Converted',
      'Each was run beside its original before it was written.',
      converted.map((each) => `| ${nameOf(each)} | ${successors(each)} | ${evidenceOf(each)} |`),
      ['Policy', 'Now', 'Check'],
    ),
    ...section(
      'Not converted',
      'These stay as they are. Thyra still runs each valid classic policy, and Kyverno 1.20 does not.',
      [
        ...outcomes
          .filter((each) => !isConverted(each))
          .map(
            (each) =>
              `| ${nameOf(each)} | ${path(contents.fileOf.get(each.policy))} | ${escaped(each.conversion.diagnostics[0]?.message ?? '')} |`,
          ),
        ...contents.unreadable.map((file) => `| | ${path(file)} | it is not plain YAML; render a template first |`),
      ],
      ['Policy', 'File', 'Why'],
    ),
    ...section('Tests and overlays', 'Expectations that passed before were run again on the new policies.', [
      ...(suites.length > 0 ? [`- ${counted(suites.length, 'test suite')} rewritten.`] : []),
      ...suites.flatMap(({ file, problems }) => problems.map((problem) => `- ${path(file)}: ${escaped(problem)}`)),
      ...overlays.map((file) => `- ${path(file)} now patches the new policies.`),
    ]),
    ...section('Before you merge', 'Check each of these.', [
      ...converted.flatMap((each) =>
        each.conversion.diagnostics.map(({ message }) => `- ${nameOf(each)}: ${escaped(message)}`),
      ),
      ...[...needs].map(
        ([what, all]) => `- These need ${what}: ${[...new Set(all.map(({ outcome }) => nameOf(outcome)))].join(', ')}.`,
      ),
      ...(generates.length > 0
        ? [
            `- Apply these before their originals are deleted, so that Thyra hands over what they generated: ${generates.map(nameOf).join(', ')}.`,
          ]
        : []),
      ...(leftovers.length > 0
        ? [
            `- ${counted(leftovers.length, 'other file')} still ${leftovers.length === 1 ? 'names' : 'name'} a classic kind, such as ${leftovers.slice(0, 3).map(path).join(', ')}.`,
          ]
        : []),
    ]),
  ];
  return `${parts.join('\n\n')}\n`;
}
