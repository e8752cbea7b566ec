// What `migrate` says on standard error as it goes.
import type { Conversion } from '../../convert/convert.ts';
import type { Document } from '../../policy/document.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import { formatYaml } from '../../values/yaml.ts';
import { counted, printable } from '../terminal.ts';

export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Says in a few words why the conversion can be trusted. */
export function evidenceOf({ evidence }: Conversion): string {
  const { given = 0, derived = 0, acted = 0 } = evidence ?? {};
  return `old and new agreed on ${counted(given + derived, 'request')} (${given} with your resources, ${derived} derived), and acted on ${acted}`;
}

export async function report({ value }: Document, conversion: Conversion): Promise<void> {
  const { resources, diagnostics, evidence } = conversion;
  for (const diagnostic of diagnostics) say(await formatDiagnostic(diagnostic));
  const label = `${value.kind} ${value.metadata?.name}`;
  const { admission } = evidence?.disagreement ?? {};
  // The user's own resources are named and not shown, since they may be Secrets.
  if (admission && evidence?.disagreement?.isDerived)
    say(formatYaml({ object: admission.object, oldObject: admission.oldObject }).replaceAll(/^(?=.)/gm, '  '));
  if (conversion.isSourceInvalid) return say(`${label}: not converted, because it is not valid as it stands`);
  if (resources.length === 0 || !evidence) return say(`${label}: not converted. Thyra still runs the classic policy.`);
  say(`${label}: ${evidenceOf(conversion)}`);
  if (evidence.acted === 0) say('  none of them made the policy act, so give resources that do with -r');
  if (evidence.undecided > 0)
    say(`  on ${evidence.undecided} more the original gave an error, where the new one gives a verdict`);
}
