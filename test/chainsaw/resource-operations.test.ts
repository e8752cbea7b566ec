import { expect, test } from 'vitest';
import { ApiError } from '../cluster/api.js';
import { RESOURCE_OPERATIONS } from './resource-operations.js';

const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };

function applyExpectingRefusal(status, reason) {
  const cluster = {
    resourceOf: async () => ({ namespaced: false }),
    get: async () => object,
    pathOf: async () => '/api/v1/namespaces/shop',
    request: () => Promise.reject(new ApiError(status, reason, { reason })),
  };
  const action = { expect: [{ check: { '($error != null)': true } }] };
  return RESOURCE_OPERATIONS.apply(object, action, { cluster, retry: (attempt) => attempt() });
}

test('a conflict between two writes is not the refusal that a scenario expects', async () => {
  await expect(applyExpectingRefusal(403, 'Forbidden')).resolves.toBeUndefined();
  await expect(applyExpectingRefusal(409, 'Conflict')).rejects.toThrow('Conflict');
});
