import { Option, type Command } from 'commander';
import { commaList, label } from '../flag-values.ts';
import { addTrustFlags } from '../image-flags.ts';
import type { PreflightFlags } from '../preflight.ts';

export function define(command: Command): void {
  command
    .description('Check that a cluster can switch from Kyverno to Thyra, without changing it')
    .option('--kubeconfig <file>', 'default: $KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'the context of the kubeconfig')
    .option('-n, --namespace <name>', "Kyverno's namespace (default: that of its Deployment)", label)
    .option('--values <file>', "Kyverno's Helm values (default: those of the installed release)")
    .option('--write-values <file>', "write the values for Thyra's chart")
    .option('--accept <list>', 'subjects, such as ClusterPolicy/NAME, whose findings you have reviewed', commaList)
    .option('--registry', 'reach registries, so that the verdicts of image rules are compared too')
    .addOption(new Option('--output-format <format>', 'print the findings as data').choices(['json']));
  addTrustFlags(command).action(async (flags: PreflightFlags) => {
    process.exitCode = await (await import('../preflight.ts')).runPreflight(flags);
  });
}
