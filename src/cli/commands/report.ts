import { InvalidArgumentError, Option, type Command } from 'commander';
import { SEVERITIES } from '../../report/failures.ts';
import { commaList, wholeNumber } from '../flag-values.ts';
import { FORMATS, PARTS, type ReportFlags } from '../report/flags.ts';

function listOf(allowed: readonly string[]): (text: string, earlier?: string[]) => string[] {
  return (text, earlier) => {
    const names = commaList(text, earlier);
    if (names.every((name) => allowed.includes(name))) return names;
    throw new InvalidArgumentError(`It must be some of ${allowed.join(', ')}.`);
  };
}

export function define(command: Command): void {
  command
    .description("Show a cluster's compliance, from its stored reports")
    .option('--kubeconfig <file>', 'the kubeconfig to use')
    .option('--context <name>', 'a context to read; repeat it for several clusters', commaList)
    .option('-n, --namespace <name>', 'only these namespaces', commaList)
    .option('--policy <name>', 'only these policies', commaList)
    .option('--severity <level>', 'only these severities', listOf(SEVERITIES))
    .option('--workload <name>', 'only these workloads, as NAME or KIND/NAME', commaList)
    .option('--show <part>', `only these parts: ${PARTS.join(', ')}`, listOf(PARTS))
    .addOption(new Option('-o, --output-format <format>', 'what to print').choices(FORMATS).default('table'))
    .option('--limit <rows>', 'the most rows of each table; 0 for all', wholeNumber(0, 1e9), 20)
    .option('--detailed-results', 'list each failure with its message, and not each workload')
    .action(async (flags: ReportFlags) => {
      process.exitCode = await (await import('../report/run.ts')).report(flags);
    });
}
