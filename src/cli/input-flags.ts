import { type Command, Option } from 'commander';
import { commaList } from './flag-values.ts';
import { addTrustFlags } from './image-flags.ts';

/** The flags that say what is judged and in what context. `apply`, `explain` and `diff` share them. */
export interface InputFlags {
  resource?: string[];
  json?: string[];
  httpPayload?: string[];
  envoyPayload?: string[];
  exception?: string[];
  exceptionsWithinResources?: boolean;
  exceptionsWithinPolicies?: boolean;
  valuesFile?: string;
  set?: string[];
  userinfo?: string;
  contextFile?: string;
  targetResource?: string[];
  parameterResource?: string[];
  crdPaths?: string[];
  helmValues?: string[];
  exceptionNamespaces?: string[];
  registry?: boolean;
  cluster?: boolean;
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  clusterWideResources?: boolean;
  gitBranch?: string;
  username?: string;
  password?: string;
  removeColor?: boolean;
}

export function addInputFlags(command: Command): Command {
  const list = (flags: string, description: string, alias?: string): void => {
    const option = new Option(flags, description).argParser(commaList);
    command.addOption(option);
    if (!alias) return;
    const name = option.attributeName();
    const pass = (value: string): void =>
      void command.setOptionValue(name, commaList(value, command.getOptionValue(name)));
    command.addOption(new Option(`--${alias} <path>`).hideHelp().argParser(pass));
  };
  list(
    '-r, --resource <path>',
    'manifests to judge: a file, a folder, a chart, a kustomization, a URL or - (repeatable)',
    'resources',
  );
  list('--json <path>', 'any JSON to judge, for policies in JSON mode');
  list('--http-payload <path>', 'HTTP requests to judge');
  list('--envoy-payload <path>', 'Envoy check requests to judge');
  list('-e, --exception <path>', 'policy exceptions', 'exceptions');
  list('-s, --set <name=value>', 'the value of a variable');
  list('--target-resource <path>', 'resources for mutate-existing rules to change', 'target-resources');
  list('--parameter-resource <path>', 'parameter resources');
  list('--crd-paths <path>', 'CRDs of the custom resources', 'crd-path');
  list('--helm-values <file>', 'values for the Helm charts among the inputs (repeatable)');
  list('--exception-namespaces <list>', "with --cluster, whose stored exceptions count (default: the server's)");
  return addTrustFlags(command)
    .option('-f, --values-file <file>', 'values for variables, and the labels of namespaces')
    .option('-u, --userinfo <file>', 'the user who makes the requests, and their roles')
    .option('--context-file <file>', 'resources and image data for policies to look up')
    .option('--exceptions-within-resources', 'use the exceptions among the resources')
    .addOption(new Option('--exceptions-with-resources').hideHelp().implies({ exceptionsWithinResources: true }))
    .option('--exceptions-within-policies', 'use the exceptions among the policies')
    .option('--registry', 'let policies reach image registries, with your Docker credentials')
    .option('-c, --cluster', 'judge what a cluster holds, and look things up in it')
    .option('--kubeconfig <file>', 'the kubeconfig for --cluster')
    .option('--context <name>', 'the kubeconfig context for --cluster')
    .option(
      '-n, --namespace <name>',
      'the namespace of manifests that name none; with --cluster, also the only one listed',
    )
    .option('--cluster-wide-resources', 'with --cluster, judge only resources that have no namespace')
    .option('-b, --git-branch <branch>', 'the branch, where policies come from a Git repository')
    .option('--username <name>', 'the user for the Git repository')
    .option('--password <password>', 'the password or token for the Git repository')
    .option('--remove-color', 'use no colour');
}
