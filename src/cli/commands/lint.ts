import { Option, type Command } from 'commander';
import { commaList } from '../flag-values.ts';
import { FINDING_FORMATS } from '../formats/finding-formats.ts';
import type { LintFlags } from '../lint/run.ts';

export function define(command: Command): void {
  command
    .description('Find mistakes in policies, with no cluster and no resources')
    .argument('<path...>', 'files or folders of policies and of the CRDs that they need, or - for standard input')
    .addOption(
      new Option('--output-format <format>', 'how to print the findings')
        .choices(['text', 'json', ...Object.keys(FINDING_FORMATS)])
        .default('text'),
    )
    .option('--helm-values <file>', 'values for the Helm charts among the paths (repeatable)', commaList)
    .option('--strict', 'fail on warnings too')
    .option('--ignore <codes>', 'leave out findings with these codes', commaList)
    .option('--skip-others', 'pass over named files that hold no policy, even if that leaves none')
    .action(async (paths: string[], flags: LintFlags) => (await import('../lint/run.ts')).runLint(paths, flags));
}
