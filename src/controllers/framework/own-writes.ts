import { FIELD_MANAGER } from '../../cluster/api-client.ts';
import { tolerate } from '../../cluster/api-error.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { valueAt } from '../../values/json.ts';
import { oncePerServer } from './host.ts';

const SELF_REVIEWS = { group: 'authentication.k8s.io', version: 'v1', resource: 'selfsubjectreviews' };

/** Generate and mutate existing write with this query. It comes back in the admission request that the write causes. */
export const OWN_WRITE = { fieldManager: FIELD_MANAGER };

/** The name under which the API server knows this server. */
export const ownUser = oncePerServer(async ({ cluster }): Promise<string | undefined> => {
  const review = await tolerate(cluster.api.create(SELF_REVIEWS, {}), 404);
  return valueAt(review, ['status', 'userInfo', 'username']) as string | undefined;
});

/**
 * Recognizes the server's own writes, for `skipBackgroundRequests`. The user alone would not do, since outside a Pod the
 * server often shares a kubeconfig with a person. Kyverno's background controller counts too.
 */
export const ownWriteTest = oncePerServer(async (host) => {
  const self = await ownUser(host);
  const predecessor = `system:serviceaccount:${String(host.flags.handover ?? host.namespace)}:kyverno-background-controller`;
  return ({ userInfo, operation, options, oldObject }: AdmissionRequest): boolean => {
    if (userInfo.username === predecessor) return true;
    if (userInfo.username !== self) return false;
    if (operation === 'DELETE') return oldObject?.metadata?.labels?.[GenerateLabel.policyName] !== undefined;
    return valueAt(options, ['fieldManager']) === FIELD_MANAGER;
  };
});
