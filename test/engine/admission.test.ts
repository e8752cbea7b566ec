import { expect, test } from 'vitest';
import { decide } from '../../src/index.ts';
import { admissionOf, pod, policy, run, saying, statuses } from '../classic/harness.ts';

const ENFORCE = { validationFailureAction: 'Enforce', background: false };
const about = (kind) => ({ match: { any: [{ resources: { kinds: [kind] } }] } });
const update = (rest = {}) => ({ admission: { operation: 'UPDATE', oldObject: pod(), ...rest } });
const messageFor = (rule, object, admission) =>
  decide(run(policy(rule, ENFORCE), object, { admission }), admissionOf(object, admission)).message;

test('an old violation excuses a rule about the resource, and not one about its subresource', () => {
  const debug = update({ subResource: 'ephemeralcontainers' });
  const statusUnder = (kind) => statuses(run(policy(saying('no', about(kind)), ENFORCE), pod(), debug));
  expect([statusUnder('Pod'), statusUnder('*/ephemeralcontainers')]).toEqual([['skip'], ['fail']]);
});

test('an old violation does not excuse a CEL rule', () => {
  const rule = { validate: { cel: { expressions: [{ expression: 'false' }] } } };
  expect(statuses(run(policy(rule, ENFORCE), pod(), update()))).toEqual(['fail']);
});

test('a long message is folded at the first space past 80 columns', () => {
  const [, listing] = messageFor(saying('word '.repeat(34).trim()), pod()).split('sample:\n');
  expect(listing).toBe(`  check:${' word'.repeat(15)}\n   ${' word'.repeat(16)}\n   ${' word'.repeat(3)}\n`);
});

test('a Namespace is named as being in none', () => {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
  expect(messageFor(saying('no', about('Namespace')), namespace, { namespace: 'shop' })).toContain('Namespace//shop');
});

test('a MutatingPolicy may add a field that the API server will drop', () => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
  const jsonPatch = { expression: '[JSONPatch{op: "add", path: "/spec/replicas", value: 1}]' };
  const spec = { matchConstraints: { resourceRules }, mutations: [{ patchType: 'JSONPatch', jsonPatch }] };
  const mutating = { apiVersion: 'policies.kyverno.io/v1', kind: 'MutatingPolicy', metadata: { name: 'm' }, spec };
  expect(run(mutating, pod()).patched.spec.replicas).toBe(1);
});

test('autogen for `all` is autogen for every controller', () => {
  const annotations = { 'pod-policies.kyverno.io/autogen-controllers': 'all' };
  const template = { spec: pod().spec };
  const deployment = { ...pod(), apiVersion: 'apps/v1', kind: 'Deployment', spec: { template } };
  expect(statuses(run(policy(saying('no'), ENFORCE, { annotations }), deployment))).toEqual(['fail']);
});
