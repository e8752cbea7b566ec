import { Option, type Command } from 'commander';
import { backgroundControllers } from '../../controllers/background.ts';
import { address, commaList, duration, httpsUrl, label, wholeNumber } from '../flag-values.ts';
import { addTrustFlags } from '../image-flags.ts';
import type { ServeOptions } from '../../server/options.ts';

export function define(command: Command): void {
  command.description('Run the admission server, with policies from files or from a cluster');
  const add = (
    syntax: string,
    help: string,
    parse?: (text: string, earlier: never) => unknown,
    fallback?: string,
  ): Option => {
    const option = new Option(syntax, help);
    if (parse) option.argParser(parse as (text: string) => unknown);
    if (fallback !== undefined) option.default(parse ? parse(fallback, undefined as never) : fallback, fallback);
    command.addOption(option);
    return option;
  };

  add('--policies <path...>', 'files or folders of policies, reloaded when they change; without it, use a cluster');
  add('--listen <host:port>', 'where to serve; port 0 takes a free one', address, '127.0.0.1:9443');
  add('--probe-listen <host:port>', 'also serve /livez, /readyz and /metrics here, in plain HTTP', address);
  add('--workers <count>', 'processes that share the ports, one for each core to use', wholeNumber(1, 64), '1');
  add('--tls-cert <file>', 'the certificate, reloaded when it changes (default: self-signed)');
  add('--tls-key <file>', 'its private key');
  add('--client-ca <file>', 'answer only callers with a client certificate from this authority');
  add('--client-names <list>', 'the common or DNS names that such a certificate may have (default: any)', commaList);
  add('--plain-http', 'serve without TLS (with --policies only)').conflicts(['tlsCert', 'tlsKey', 'clientCa']);
  add('--shadow', 'log what would have been done, and never deny or patch');
  add(
    '--exception-namespaces <list>',
    "where exceptions count, or '*' (default: --namespace; for files, any)",
    commaList,
  );
  add('--record-mutations', 'list the rules that changed a resource in an annotation on it');
  add('--http-allow <list>', 'URL prefixes that policies may call (default: any)', commaList);
  add('--http-block <list>', 'hosts and CIDR ranges that policies may not call', commaList);
  add(
    '--namespaced-policy-hosts <list>',
    'private hosts and CIDR ranges that namespaced policies may use for images',
    commaList,
  );
  add('--log-level <level>', 'debug logs every review', undefined, 'info').choices(['debug', 'info', 'warn', 'error']);
  add('--metrics-omit-labels <list>', 'labels to sum over, such as resource_namespace', commaList);
  add('--otlp-traces <url>', 'send OpenTelemetry traces here, such as http://collector:4318/v1/traces');
  add('--shutdown-delay <duration>', 'how long to go on serving, unready, after SIGTERM', duration, '0s');
  add('--image-cache-ttl <duration>', 'how long a verified digest stays verified; 0s is no cache', duration, '1h');
  addTrustFlags(command);

  command.optionsGroup('In a cluster:');
  for (const option of [
    add('--kubeconfig <file>', 'outside a Pod, this, --context or --webhook-url must name the cluster'),
    add('--context <name>', 'the context of the kubeconfig'),
    add('--webhook-url <url>', 'how the API server reaches this one (default: the Service NAME-svc)', httpsUrl),
    add('--trusted-caller-namespaces <list>', "whose Pods may send reviews, or '*'", commaList, 'kube-system'),
    add('--service-port <port>', 'the port of that Service', wholeNumber(1, 65_535), '443'),
    add('--name <name>', 'the prefix of the objects that it owns', label, 'thyra'),
    add('--namespace <name>', 'where its Secrets, Leases and ConfigMap are', label, 'thyra'),
    add('--webhook-timeout <seconds>', 'for policies that state none', wholeNumber(1, 30), '10'),
    add('--webhook-owner <name>', 'a ValidatingWebhookConfiguration whose deletion takes ours with it'),
    add('--force-failure-policy-ignore', 'treat every policy as failurePolicy: Ignore'),
    add('--tls-secret <name>', 'serve the tls.crt, tls.key and ca.crt of this Secret').conflicts('tlsCert'),
    add('--tls-ca <file>', 'the authority of --tls-cert (default: the certificate itself)'),
    add('--certificate-lifetime <duration>', 'of the certificates that it issues', duration, '3600h'),
    add('--lease-seconds <seconds>', 'how long a dead leader is waited for', wholeNumber(1, 3600), '15'),
    add('--image-pull-secrets <list>', 'Secrets in --namespace to use for every registry', commaList),
    add('--omit-events <list>', 'reasons of Events not to write, such as PolicySkipped', commaList),
    ...backgroundControllers
      .flatMap(({ flags = [] }) => flags)
      .map(({ syntax, help, fallback }) => add(syntax, help, undefined, fallback)),
  ]) {
    option.conflicts('policies');
  }

  command.action(async (options: ServeOptions) => (await import('../../server/run.ts')).serve(options));
}
