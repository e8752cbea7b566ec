import type { Resource } from '../kube/resource.ts';
import type { JsonObject } from '../values/json.ts';

/** What `thyra install` lets a user choose. The Helm chart gives the same objects for the same choices. */
export interface Installation {
  readonly name: string;
  readonly namespace: string;
  readonly image: string;
  readonly replicas: number;
  readonly shadow: boolean;
}

export function labelsOf({ name }: Installation): Record<string, string> {
  return { 'app.kubernetes.io/name': 'thyra', 'app.kubernetes.io/instance': name };
}

/** An object with the labels by which an installation is found and removed. */
export function labelled(
  installation: Installation,
  apiVersion: string,
  kind: string,
  metadata: { name: string; namespace?: string; labels?: Record<string, string> },
  fields: JsonObject = {},
): Resource {
  const labels = { ...labelsOf(installation), ...metadata.labels };
  return { apiVersion, kind, metadata: { ...metadata, labels }, ...fields };
}

/**
 * The empty webhook configuration that owns the server's own, so that they go when it does. No webhook is asked about
 * deleting that kind, so it can go while the server is down. Each mode has its own, so a change of mode leaves nothing.
 */
export function webhookOwnerName({ name, shadow }: Installation): string {
  return shadow ? `${name}-shadow-webhooks` : `${name}-webhooks`;
}

export function cleanupAccountName({ name }: Installation): string {
  return `${name}-cleanup-controller`;
}
