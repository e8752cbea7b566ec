// What `migrate` says on standard error as it goes.
import type { Conversion } from '../../convert/convert.ts';
import type { Document } from '../../policy/document.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import type { ConversionProof } from '../../prove/prove.ts';
import type { Witness } from '../../prove/witness.ts';
import { formatYaml } from '../../values/yaml.ts';
import { formatWitness, indent } from '../formats/witness.ts';
import { counted, printable } from '../terminal.ts';

interface Converted {
  readonly policy: Document;
  readonly conversion: Conversion;
  readonly proof?: ConversionProof | undefined;
}

export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Says in a few words why the conversion can be trusted. */
export function evidenceOf({ conversion: { evidence }, proof }: Converted): string {
  if (proof?.verdict === 'proved') return 'proved equivalent';
  const { given = 0, derived = 0, acted = 0 } = evidence ?? {};
  const samples = `agrees on ${counted(given + derived, 'sample')} (${given} of your resources, ${derived} derived), and acts on ${acted}`;
  return proof?.witnesses[0] ? `${samples}; ${differenceIn(proof.witnesses[0])}` : samples;
}

function differenceIn({ failures }: Witness): string {
  return failures[0]?.side === 'B'
    ? 'it fails some requests that the original passes'
    : 'it passes some requests on which the original has an error or the schema is unknown';
}

export async function report(outcome: Converted): Promise<void> {
  const {
    policy: { value },
    conversion,
    proof,
  } = outcome;
  const { resources, diagnostics, evidence } = conversion;
  for (const diagnostic of diagnostics) say(await formatDiagnostic(diagnostic));
  const label = `${value.kind} ${value.metadata?.name}`;
  const { admission } = evidence?.disagreement ?? {};
  // The user's own resources are named and not shown, since they may be Secrets.
  if (admission && evidence?.disagreement?.isDerived)
    say(formatYaml({ object: admission.object, oldObject: admission.oldObject }).replaceAll(/^(?=.)/gm, '  '));
  const witness = proof?.witnesses[0] && indent(formatWitness(proof.witnesses[0]));
  if (witness && proof.isUnsafe) say(witness);
  if (conversion.isSourceInvalid) return say(`${label}: not converted, because it is not valid as it stands`);
  if (resources.length === 0 || !evidence) return say(`${label}: not converted. Thyra still runs the classic policy.`);
  say(`${label}: ${evidenceOf(outcome)}`);
  if (proof?.verdict === 'proved') return;
  if (witness) say(witness);
  if (evidence.acted === 0) say('  none of them made the policy act, so give resources that do with -r');
  if (evidence.undecided > 0)
    say(`  on ${evidence.undecided} more the original gave an error, where the new one gives a verdict`);
}
