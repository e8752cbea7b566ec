import { Option, type Command } from 'commander';
import { OUTPUT_FORMATS, type ApplyFlags } from '../apply/flags.ts';
import { exitStatus } from '../flag-values.ts';
import { addInputFlags } from '../input-flags.ts';

/** Kyverno's flags for work that Thyra always does, or does not need. */
const WITHOUT_EFFECT = [
  '--continue-on-fail',
  '--continue-on-error',
  '--concurrent <n>',
  '--batch-size <n>',
  '-v, --v <level>',
];

export function define(command: Command): void {
  command
    .description('Check, mutate and generate resources with policies')
    .argument('[policy...]', "files, folders, charts, URLs or -; with --cluster and none, the cluster's own");
  addInputFlags(command)
    .option('-o, --output <path>', 'write mutated and generated resources to a folder, or to one .yaml file')
    .addOption(new Option('--output-dir <folder>', 'write them to this folder, whatever its name').conflicts('output'))
    .addOption(
      new Option('--output-file <file>', 'write them to this one file, whatever its name').conflicts([
        'output',
        'outputDir',
      ]),
    )
    .option('-p, --policy-report', 'print a policy report')
    .addOption(new Option('--output-format <format>', 'print a report in this format').choices(OUTPUT_FORMATS))
    .option('-t, --table', 'print a table of results')
    .option('--detailed-results', 'add messages to the table')
    .option('-i, --stdin', 'print only manifests, to be piped to kubectl')
    .addOption(
      new Option('--explain', 'say why each rule decided as it did').conflicts([
        'policyReport',
        'outputFormat',
        'table',
        'stdin',
        'generateExceptions',
      ]),
    )
    .option('--baseline <report>', 'fail only on violations that this earlier report does not hold')
    .option('--audit-warn', 'count the failures of rules in Audit as warnings')
    .option('--warn-exit-code <status>', 'the exit status when there are warnings and nothing worse', exitStatus)
    .option('--warn-no-pass', 'use that status too when nothing passed')
    .option('--generate-exceptions', 'print an exception for each violation')
    .option('--generated-exception-ttl <duration>', 'how long those exceptions last; 0 for ever', '720h')
    .option('--show-performance', 'say how long the run took')
    .action(async (policies: string[], flags: ApplyFlags) => {
      process.exitCode = await (await import('../apply/run.ts')).apply(policies, flags);
    });
  for (const flags of WITHOUT_EFFECT) command.addOption(new Option(flags).hideHelp());
}
