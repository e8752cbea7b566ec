import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { noPorts } from '../../src/index.ts';
import { enforce } from '../../src/server/webhook/enforcer.ts';
import { AdmissionMetrics } from '../../src/server/webhook/metrics/admission-metrics.ts';
import { parseReview } from '../../src/server/webhook/review.ts';
import { admissionOf, compiled, outcomes, pod, policy, run } from '../classic/harness.ts';
import { byKey, failing, judge, keyPair, signedBy } from '../images/harness.ts';
import { startRegistry } from '../images/registry.ts';

const PASSWORD = 'swordfish';
const secret = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login', namespace: 'shop' },
  data: { password: btoa(PASSWORD) },
};
const SECRETS = { any: [{ resources: { kinds: ['Secret'] } }] };
const viaService = { service: { url: 'https://service.test' } };

function errorOf(apiCall, ports, expression) {
  const conditions = [{ key: `{{ to_boolean(${expression}) }}`, operator: 'Equals', value: true }];
  const rule = { context: [{ name: 'found', apiCall }], validate: { deny: { conditions } } };
  const [{ status, message }] = outcomes(run(policy(rule), pod(), { ports }));
  expect(status).toBe('error');
  return message;
}

test('the refusal of a body that is not JSON says where, and quotes none of it', () => {
  expect(() => parseReview('{"password": 1234x}')).toThrow(/^the body is not JSON: line 1, column \d+$/);
});

test('the body of a failed call stays out of the result', async () => {
  const message = errorOf(viaService, { http: () => ({ status: 500, body: { code: 8675309 } }) }, 'found');
  expect(message).toMatch(/HTTP 500$/);

  const registry = await startRegistry();
  registry.intercept = (_, response) => response.writeHead(403).end(PASSWORD);
  const outcome = await judge(signedBy(byKey(keyPair())), registry.image());
  expect(outcome).toMatchObject(failing('status 403'));
  expect(outcome.message).not.toContain(PASSWORD);
});

test.each([
  ['mutate', { mutate: { patchStrategicMerge: { data: { copy: '{{ request.object.data.password }}' } } } }],
  ['mutate', { mutate: { patchStrategicMerge: { data: { '{{ request.object.data.password }}': 'eA==' } } } }],
  ['validate', { validate: { failureAction: 'Enforce', message: '{{ request.object.data.password }}', deny: {} } }],
])('the log of a review at /%s holds nothing of a Secret', (stage, rule) => {
  const set = compiled(policy({ match: SECRETS, ...rule }));
  const write = vi.fn();
  const metrics = new AdmissionMetrics();
  metrics.usePolicies(set.policies);
  const log = pino({ level: 'trace' }, { write });
  const enforcement = { ports: noPorts, log, metrics, policies: () => set, afterReview: () => {} };
  enforce(enforcement, stage)(admissionOf(secret), 0, Infinity).afterwards();
  expect(write).toHaveBeenCalledOnce();
  expect(write.mock.calls[0][0]).toMatch(/"msg":"(?:mutated|denied)"/);
  expect(write.mock.calls[0][0]).not.toContain(secret.data.password);
});
