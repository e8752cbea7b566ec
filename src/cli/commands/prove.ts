import { InvalidArgumentError, Option, type Command } from 'commander';
import { type Operation, OPERATIONS } from '../../kube/admission.ts';
import { commaList, duration } from '../flag-values.ts';
import type { ProveFlags } from '../prove/run.ts';

function operations(text: string): Operation[] {
  const names = text.toUpperCase().split(',');
  const known = OPERATIONS.filter((operation) => names.includes(operation));
  if (known.length < new Set(names).size)
    throw new InvalidArgumentError(`It must list some of ${OPERATIONS.join(', ')}.`);
  return known;
}

export function define(command: Command): void {
  command
    .description('Prove that two sets of policies fail the same requests, or find the dead rules and loopholes of one')
    .argument('<a>', 'a file or folder of policies, with their exceptions and bindings')
    .argument('[b]', 'the policies to compare them with')
    .option('--implies', 'ask only whether whatever passes A also passes B')
    .option('--crd <path>', 'CRDs that give the schemas of custom kinds (repeatable)', commaList)
    .option('--operations <list>', 'ask only about these operations, such as CREATE,UPDATE', operations)
    .option('--timeout <duration>', 'give up as undecided after this long (default: 60s)', (text) =>
      duration(/^[\d.]+$/.test(text) ? `${text}s` : text),
    )
    .addOption(new Option('--output-format <format>', 'how to print the answer').choices(['text', 'json']))
    .option('-o, --output <folder>', 'write the witnesses there as manifests')
    .option('--remove-color', 'print no colours')
    .action(async (a: string, b: string | undefined, flags: ProveFlags) => {
      process.exitCode = await (await import('../prove/run.ts')).prove(a, b, flags);
    });
}
