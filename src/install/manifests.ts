// This folder builds the Kubernetes objects that `thyra install` prints: the CRDs, and the server with its rights.
// The Helm chart in charts/thyra gives the same objects, and a cluster test compares the two.
import type { Resource } from '../kube/resource.ts';
import { accessObjects } from './access.ts';
import { deletionGuard, GUARD_LABEL } from './guard.ts';
import { labelled, webhookOwnerName, type Installation } from './installation.ts';
import { workloadObjects } from './workload.ts';

/** Everything but the CRDs, in an order that both `kubectl apply` and `kubectl delete` can follow. */
export function serverManifests(installation: Installation): Resource[] {
  const { name, namespace, shadow } = installation;
  const owner = { name: webhookOwnerName(installation) };
  return [
    // The namespace holds exceptions and the key that signs generated resources, so the guard protects it too.
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, ...(!shadow && { labels: GUARD_LABEL }) } },
    labelled(installation, 'admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', owner),
    ...accessObjects(installation),
    ...workloadObjects(installation),
    // The guard comes last, so that `kubectl delete` is refused the CRDs before it deletes the guard.
    ...(shadow ? [] : deletionGuard(`${name}-keep-crds`)),
  ];
}
