import { type Command, Option } from 'commander';
import type { MigrateFlags } from '../migrate/run.ts';

export function define(command: Command): void {
  command
    .description('Convert classic policies to CEL, and check that old and new agree')
    .argument('<policy...>', 'files or folders of policies and their exceptions, or - for standard input')
    .addOption(
      new Option('--to <target>', 'the policies.kyverno.io kinds, or admission policies for the API server')
        .choices(['cel', 'native'])
        .default('cel'),
    )
    .option('-o, --output <folder>', 'write files and rewritten test suites here instead of to standard output')
    .option('-r, --resource <path...>', 'resources to compare old and new on, and CRDs that describe their kinds')
    .action(async (paths: string[], flags: MigrateFlags) => {
      process.exitCode = await (await import('../migrate/run.ts')).runMigrate(paths, flags);
    });
}
