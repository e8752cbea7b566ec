import type { Hazard } from '../../preflight/inspection.ts';
import type { PreflightReport } from '../../preflight/preflight.ts';
import { groupBy } from '../../values/group-by.ts';
import { counted, printable } from '../terminal.ts';

const MAX_LISTED_DISAGREEMENTS = 100;

const HEADINGS: Record<Hazard['check'], string> = {
  load: 'Policies that will not load',
  meaning: 'Policies whose meaning differs',
  rights: 'Rights that will be missing',
  authors: 'Namespaced policies that need approval',
  exceptions: 'Exceptions that will stop or start counting',
  generated: 'Generated resources that will not be adopted',
  pending: "Kyverno's pending work",
  crds: 'CRDs that are at risk',
};

const SOURCES: Record<PreflightReport['valuesFrom'], string> = {
  file: 'the values that you gave',
  release: 'the values of its Helm release',
  none: 'no Helm values, since no release was found (see --values)',
};

export function formatPreflight(report: PreflightReport): string {
  const { namespace, valuesFrom, policies, hazards, notCarried, notes, agreement, safe } = report;
  const { agreed, disagreements, stale, needRequest, needNetwork } = agreement;
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? [[`${heading}:`, ...lines].join('\n')] : [];
  const unlisted = disagreements.length - MAX_LISTED_DISAGREEMENTS;
  const paragraphs = [
    `Kyverno in the namespace ${namespace} has ${counted(policies, 'policy', 'policies')}. The checks assume that Thyra is installed there with what --write-values makes of ${SOURCES[valuesFrom]}.`,
    ...[...groupBy(hazards, ({ check }) => check)].flatMap(([check, found]) =>
      section(
        HEADINGS[check],
        found.map(
          ({ subject, problem, remedy, accepted }) =>
            `  ${subject}${accepted ? ' (accepted)' : ''}\n    ${problem}\n    fix: ${remedy}`,
        ),
      ),
    ),
    ...section(
      'Values that are not carried',
      notCarried.map(({ keys, reason }) => `  ${keys.join('\n  ')}\n    ${reason}`),
    ),
    ...section(
      'Before you install',
      notes.map((note) => `  ${note}`),
    ),
    ...section('Verdicts that differ', [
      ...disagreements
        .slice(0, MAX_LISTED_DISAGREEMENTS)
        .map(
          ({ resource, policy, rule, kyverno, thyra, message }) =>
            `  ${resource}, ${policy}${rule && ` ${rule}`}: Kyverno ${kyverno}, Thyra ${thyra}${message && `\n    ${message}`}`,
        ),
      ...(unlisted > 0 ? [`  and ${unlisted} more, which --output-format json lists`] : []),
      ...(disagreements.length > 0
        ? ['  fix: `thyra explain` shows how Thyra reads a policy. If that is right, pass the policy to --accept.']
        : []),
    ]),
    [
      safe ? 'The switch is safe.' : 'The switch is not safe yet.',
      `Report rows counted apart: ${stale} stale, ${needRequest} that need the original request, ${needNetwork} that need a service or registry.`,
      `Thyra agrees with ${agreed} of ${agreed + disagreements.length}`,
    ].join('\n'),
  ];
  return printable(`${paragraphs.join('\n\n')}\n`);
}
