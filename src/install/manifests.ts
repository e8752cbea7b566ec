import type { Resource } from '../kube/resource.ts';
import { accessObjects } from './access.ts';
import { labelled, webhookOwnerName, type Installation } from './installation.ts';
import { workloadObjects } from './workload.ts';

/** Everything but the CRDs, in an order that `kubectl apply` can follow. */
export function serverManifests(installation: Installation): Resource[] {
  const owner = { name: webhookOwnerName(installation) };
  return [
    // Unlabelled, like the CRDs, so that uninstalling spares it and the exceptions kept there.
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: installation.namespace } },
    labelled(installation, 'admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', owner),
    ...accessObjects(installation),
    ...workloadObjects(installation),
  ];
}
