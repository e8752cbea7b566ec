import { Cluster } from '../../cluster/cluster.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import { messageOf } from '../../values/errors.ts';
import { say } from './report.ts';

/** The kinds that a cluster serves, and the CRDs that give their fields. */
export async function readKinds(connection: {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}): Promise<{ discovery: Discovery; crds: Resource[] }> {
  const cluster = await Cluster.open({ kubeconfig: connection.kubeconfig, context: connection.context });
  const discovery = cluster.discovery.current;
  const crds: Resource[] = [];
  try {
    const type = discovery.findKind({ group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition' });
    if (type) for await (const { items } of cluster.api.pages(type)) crds.push(...items);
  } catch (error) {
    say(
      `warning: the cluster's CRDs could not be listed, so the fields of custom kinds are not known: ${messageOf(error)}`,
    );
  } finally {
    await cluster.close();
  }
  return { discovery, crds };
}
