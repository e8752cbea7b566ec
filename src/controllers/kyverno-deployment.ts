import type { Resource } from '../kube/resource.ts';
import { objectsAt } from '../values/json.ts';

export const DEPLOYMENTS = { group: 'apps', version: 'v1', resource: 'deployments' };

/** How Kyverno's admission controller is set up, as its Deployment shows it. */
export interface KyvernoDeployment {
  readonly deployment: Resource;
  /** The names have no dashes, and a flag with no value is `true`. */
  readonly flags: Readonly<Record<string, string>>;
  /** The name of the ConfigMap that holds its settings. */
  readonly configMap: string;
}

/** Gives undefined for a Deployment that does not run Kyverno's admission controller. */
export function readKyvernoDeployment(deployment: Resource): KyvernoDeployment | undefined {
  // Kyverno's chart puts sidecars before its own container.
  const container = objectsAt(deployment, 'spec', 'template', 'spec', 'containers').find(
    ({ name }) => name === 'kyverno',
  );
  if (!container) return undefined;

  const variable = objectsAt(container, 'env').find(({ name }) => name === 'INIT_CONFIG');
  return {
    deployment,
    flags: flagsIn((container.args ?? []) as string[]),
    configMap: String(variable?.value ?? 'kyverno'),
  };
}

/** Go reads both `--name=value` and `--name value`. Kyverno takes no argument that is not a flag or a flag's value. */
function flagsIn(args: readonly string[]): Record<string, string> {
  const pairs = args.flatMap((word, at) => {
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const next = args[at + 1];
    return name ? [[name, value ?? (next === undefined || next.startsWith('-') ? 'true' : next)]] : [];
  });
  return Object.fromEntries(pairs);
}
