import { expect, test } from 'vitest';
import { outcomes, pod, policy, run } from '../classic/harness.ts';

const secret = { kind: 'Secret', data: { password: btoa('swordfish') } };
const viaApi = { urlPath: '/api/v1/namespaces/shop/secrets' };

test.each([
  ['a Secret', viaApi, { apiCall: () => secret }, 'base64_decode(found.data.password)'],
  [
    'a list of Secrets',
    viaApi,
    { apiCall: () => ({ kind: 'SecretList', items: [{ data: secret.data }] }) },
    'base64_decode(found.items[0].data.password)',
  ],
  [
    'a response',
    { service: { url: 'https://service.test' } },
    { http: () => ({ status: 200, body: { token: 'swordfish' } }) },
    'found.token',
  ],
])('an error does not quote %s', (_, apiCall, ports, expression) => {
  const conditions = [{ key: `{{ to_boolean(${expression}) }}`, operator: 'Equals', value: true }];
  const rule = { context: [{ name: 'found', apiCall }], validate: { deny: { conditions } } };
  const [{ status, message }] = outcomes(run(policy(rule), pod(), { ports }));
  expect(status).toBe('error');
  expect(message).toContain("provided: '[redacted]'");
});
