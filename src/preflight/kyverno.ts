// Finds the Kyverno that a cluster runs: its namespace, Helm release, flags and ConfigMap.
import type { Cluster } from '../cluster/cluster.ts';
import { CONFIG_MAPS } from '../cluster/core-types.ts';
import { HANDOVER_LABEL } from '../controllers/handover/kyverno.ts';
import { DEPLOYMENTS, readKyvernoDeployment } from '../controllers/kyverno-deployment.ts';
import { refuse } from '../offline/input/input-error.ts';
import { findRelease, type Release } from './helm-release.ts';

export interface KyvernoInstallation {
  readonly namespace: string;
  readonly release: Release | undefined;
  /** The flags of its admission controller, without their dashes. It is undefined where there is no such Deployment. */
  readonly flags: Readonly<Record<string, string>> | undefined;
  /** The data of its ConfigMap, unless the hand-over has changed it. */
  readonly settings: Record<string, string> | undefined;
}

export async function findKyverno(cluster: Cluster, given: string | undefined): Promise<KyvernoInstallation> {
  const labelSelector = 'app.kubernetes.io/component=admission-controller';
  const candidates = await cluster.api.list({ ...DEPLOYMENTS, namespace: given, labelSelector });
  const deployments = candidates.flatMap((each) => readKyvernoDeployment(each) ?? []);
  if (deployments.length > 1) refuse('several namespaces run Kyverno; choose one with --namespace');
  const { deployment, flags, configMap: name = 'kyverno' } = deployments[0] ?? {};
  const namespace = given ?? deployment?.metadata?.namespace ?? 'kyverno';
  const home = deployment?.metadata?.annotations?.['meta.helm.sh/release-namespace'] ?? namespace;
  const configMap = await cluster.api.get({ ...CONFIG_MAPS, namespace, name });
  const settings = configMap?.data as Record<string, string> | undefined;
  return {
    namespace,
    release: await findRelease(cluster, home),
    flags,
    settings: settings?.webhooks?.includes(HANDOVER_LABEL) ? undefined : settings,
  };
}
