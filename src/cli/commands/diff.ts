import { Option, type Command } from 'commander';
import type { DiffFlags } from '../diff.ts';
import { addInputFlags } from '../input-flags.ts';

export function define(command: Command): void {
  command
    .description('List what a change of policies would newly block, allow or mutate differently')
    .argument('<old>', "the policies before the change; with --cluster and one path, the cluster's own")
    .argument('[new]', 'the policies after it');
  addInputFlags(command)
    .addOption(new Option('--output-format <format>', 'print the changes as data').choices(['json']))
    .action(async (first: string, second: string | undefined, flags: DiffFlags) => {
      const [before, after] = second === undefined ? [undefined, first] : [first, second];
      process.exitCode = await (await import('../diff.ts')).diffPolicies(before, after, flags);
    });
}
