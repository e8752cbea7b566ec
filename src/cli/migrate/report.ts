import type { Conversion } from '../../convert/convert.ts';
import type { Document } from '../../policy/document.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import type { ClassicException } from '../../policy/types.ts';
import { formatYaml } from '../../values/yaml.ts';
import { counted, printable } from '../terminal.ts';

export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export async function report({ value }: Document, { resources, diagnostics, evidence }: Conversion): Promise<void> {
  for (const diagnostic of diagnostics) say(await formatDiagnostic(diagnostic));
  const label = `${value.kind} ${value.metadata?.name}`;
  const { admission } = evidence?.disagreement ?? {};
  // The user's own resources are named and not shown, since they may be Secrets.
  if (admission && evidence?.disagreement?.isDerived)
    say(formatYaml({ object: admission.object, oldObject: admission.oldObject }).replaceAll(/^(?=.)/gm, '  '));
  if (resources.length === 0 || !evidence) return say(`${label}: not converted`);
  const { given, derived, acted, undecided } = evidence;
  say(
    `${label}: old and new agreed on ${counted(given + derived, 'request')} (${given} with your resources, ${derived} derived), and acted on ${acted}`,
  );
  if (acted === 0) say('  none of them made the policy act, so give resources that do with -r');
  if (undecided > 0) say(`  on ${undecided} more the original gave an error, where the new one gives a verdict`);
}

export function reportUnused(exceptions: readonly Document[], policies: readonly Document[]): void {
  const names = policies.map(({ value: { kind, metadata } }) =>
    kind === 'Policy' ? `${metadata?.namespace ?? 'default'}/${metadata?.name}` : metadata?.name,
  );
  for (const { value } of exceptions) {
    const named = (value as ClassicException).spec.exceptions.map(({ policyName }) => policyName);
    for (const name of named.filter((each) => !names.includes(each)))
      say(`warning: the exception ${value.metadata?.name} also names ${name}, which was not given`);
  }
}
