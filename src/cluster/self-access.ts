import { valueAt } from '../values/json.ts';
import type { ApiClient } from './api-client.ts';

const REVIEWS = { group: 'authorization.k8s.io', version: 'v1', resource: 'selfsubjectaccessreviews' };

/** Whether the client's own user may do something. */
export async function mayDo(api: ApiClient, resourceAttributes: Record<string, string>): Promise<boolean> {
  return valueAt(await api.create(REVIEWS, { spec: { resourceAttributes } }), ['status', 'allowed']) === true;
}
