import { Option, type Command } from 'commander';
import { addInputFlags, type InputFlags } from '../input-flags.ts';

export interface DiffFlags extends InputFlags {
  outputFormat?: 'json';
}

export function define(command: Command): void {
  command
    .description('List what a change of policies would newly block, allow or mutate differently')
    .argument('<old>', 'the policies before the change')
    .argument('<new>', 'the policies after it');
  addInputFlags(command)
    .addOption(new Option('--output-format <format>', 'print the changes as data').choices(['json']))
    .action(async (before: string, after: string, flags: DiffFlags) => {
      process.exitCode = await (await import('../diff.ts')).diffPolicies(before, after, flags);
    });
}
