import { expect, test } from 'vitest';
import { signOrigin, verifyOrigin } from '../../src/controllers/generate/origin.ts';
import { pendingRequest, withRequests } from '../../src/controllers/framework/pending/record.ts';
import { withoutSecretData } from '../../src/controllers/framework/pending/secret-data.ts';
import { revise, rowOf, unitOfRow } from '../../src/controllers/reports/rows.ts';

const secret = (resourceVersion, key) => ({ metadata: { name: 's', resourceVersion }, data: { key } });
const update = (from) => ({
  uid: `u${from}`,
  operation: 'UPDATE',
  oldObject: secret(`${from}`, 'before'),
  object: secret(`${from}`, 'after'),
});

test('a pending record holds no body that its rules do not need', () => {
  expect(JSON.stringify(pendingRequest(update(1), ['a'], [], false))).not.toMatch(/before|after/);
  expect(pendingRequest(update(1), ['a'], [], true).admission.oldObject.data).toEqual({ key: 'before' });
});

test('a pending record is bounded, and keeps its first request and every rule', () => {
  const created = pendingRequest({ uid: 'c', operation: 'CREATE', object: secret('', '') }, ['on-create'], [], false);
  const updates = Array.from({ length: 30 }, (_, at) => pendingRequest(update(at), [`rule-${at}`], [], false));
  const { requests } = withRequests({ spec: {} }, [created, ...updates]).spec;
  expect(requests).toHaveLength(8);
  expect(requests[0]).toEqual(created);
  expect(requests.flatMap(({ rules }) => rules)).toHaveLength(31);
});

test('a deletion stays in a record that later updates overfill', () => {
  const deleted = pendingRequest({ ...update(1), operation: 'DELETE', object: null }, ['on-delete'], [], false);
  const updates = Array.from({ length: 12 }, (_, at) => pendingRequest(update(at), ['on-update'], [], false));
  expect(withRequests({ spec: {} }, updates.toSpliced(1, 0, deleted)).spec.requests).toContainEqual(deleted);
});

test('a Secret is recorded without its data, and any other kind whole', () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'before', kept: 'yes' };
  const oldObject = { type: 'Opaque', metadata: { annotations }, data: { key: 'before' } };
  const recorded = (resource) =>
    withoutSecretData({ admission: { resource: { group: '', resource }, oldObject } }).admission.oldObject;
  expect(recorded('secrets')).toEqual({ type: 'Opaque', metadata: { annotations: { kept: 'yes' } } });
  expect(recorded('configmaps')).toEqual(oldObject);
});

test('an origin holds only unchanged, on its own resource and under its own key', () => {
  const target = { group: '', version: 'v1', resource: 'secrets', namespace: 'a', name: 'x' };
  const origin = { rule: 'r', trigger: { uid: '1' } };
  const text = signOrigin(Buffer.from('key'), target, origin);
  const verify = (key, on, annotation) =>
    verifyOrigin(Buffer.from(key), on, { annotations: { 'thyra/origin': annotation } });
  expect(verify('key', target, text)).toEqual(origin);
  expect(verify('key', { ...target, namespace: 'b' }, text)).toBeUndefined();
  expect(verify('key', target, text.replace('"1"', '"2"'))).toBeUndefined();
  expect(verify('other', target, text)).toBeUndefined();
});

const row = (rule, result) => ({
  source: 'kyverno',
  policy: 'p',
  rule,
  result,
  message: '',
  scored: true,
  properties: {},
});
const revision = (...rows) => ({ units: new Set(rows.map(unitOfRow)), rows });

test('a revision replaces only its own rules, and an unchanged row keeps its time', () => {
  const first = revise([], revision(row('b', 'pass'), row('a', 'pass')), 1000);
  expect(revise(first, revision(row('a', 'pass')), 2000)).toBeUndefined();
  const second = revise(first, revision(row('b', 'fail')), 2000);
  expect(second.map(({ rule, result, timestamp }) => [rule, result, timestamp.seconds])).toEqual([
    ['a', 'pass', 1],
    ['b', 'fail', 2],
  ]);
});

test('a report that is too long keeps its failures', () => {
  const passes = Array.from({ length: 1200 }, (_, at) => row(`a${at}`, 'pass'));
  const rows = revise([], revision(...passes, row('z', 'fail')), 0);
  expect(rows).toHaveLength(1000);
  expect(rows.at(-1).result).toBe('fail');
});

test('a row about a Secret keeps only a message that cannot quote it', () => {
  const messageOf = (kind, status, spec) => {
    const policy = { language: 'classic', kind: 'ClusterPolicy', name: 'p', document: { value: { spec } } };
    return rowOf({ policy, rule: { name: 'r' }, outcome: { status, message: 'text' } }, { apiVersion: 'v1', kind })
      .message;
  };
  expect(messageOf('Secret', 'error', {})).toContain('left out');
  expect(messageOf('Secret', 'fail', { message: '{{ request.object.data }}' })).toContain('left out');
  expect(messageOf('Secret', 'fail', { message: 'text' })).toBe('text');
  expect(messageOf('ConfigMap', 'error', {})).toBe('text');
});
