import type { Command } from 'commander';
import { addInputFlags, type InputFlags } from '../input-flags.ts';

export function define(command: Command): void {
  command
    .description('Say why each rule decided as it did')
    .argument('[policy...]', "files, folders, charts, URLs or -; with --cluster and none, the cluster's own");
  addInputFlags(command).action(async (policies: string[], flags: InputFlags) => {
    process.exitCode = await (await import('../apply/run.ts')).apply(policies, { ...flags, explain: true });
  });
}
