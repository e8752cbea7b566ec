import { type Command, InvalidArgumentError, Option } from 'commander';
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
    .option('-o, --output <folder>', 'write the migrated repository here, and print a summary in Markdown')
    .addOption(new Option('--in-place', 'rewrite the files where they are, and print the summary').conflicts('output'))
    .option('-r, --resource <path...>', 'resources to compare old and new on, and CRDs that describe their kinds')
    .option(
      '--kyverno-version <version>',
      'write for this Kyverno, such as 1.18, and refuse what it lacks',
      parseVersion,
    )
    .option('--cluster', 'take custom kinds from the cluster')
    .option('--kubeconfig <file>', 'the kubeconfig for --cluster')
    .option('--context <name>', 'the context of that kubeconfig')
    .action(async (paths: string[], flags: MigrateFlags) => {
      process.exitCode = await (await import('../migrate/run.ts')).runMigrate(paths, flags);
    });
}

function parseVersion(text: string): string {
  const [, minor] = /^v?1\.(\d+)(?:\.\d+)?$/.exec(text) ?? [];
  if (!minor) throw new InvalidArgumentError('Give a version such as 1.18.');
  if (Number(minor) < 17) throw new InvalidArgumentError('Kyverno serves policies.kyverno.io/v1 from 1.17.');
  return `1.${minor}`;
}
