import { expect, test } from 'vitest';
import { signOrigin, verifyOrigin, withOthers } from '../../src/controllers/generate/origin.ts';
import { seal, unseal } from '../../src/controllers/framework/pending/seal.ts';
import { readRequests, storeRecord, trimmed } from '../../src/controllers/framework/pending/store.ts';
import { revise, stamped, timeOf, unitOfRow } from '../../src/controllers/reports/rows.ts';

test('a record holds no body that its rules do not read, and no Secret data unless they read that', () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'before', kept: 'yes' };
  const oldObject = { type: 'Opaque', metadata: { annotations }, data: { key: 'before' } };
  const recorded = (resource, keeps) =>
    trimmed({ resource: { group: '', resource }, object: { data: { key: 'after' } }, oldObject }, keeps);
  expect(JSON.stringify(recorded('configmaps', {}))).not.toMatch(/before|after/);
  expect(recorded('configmaps', { oldObject: true }).oldObject).toEqual(oldObject);
  expect(recorded('secrets', { oldObject: true, data: true }).oldObject).toEqual(oldObject);
  expect(recorded('secrets', { oldObject: true }).oldObject).toEqual({
    type: 'Opaque',
    metadata: { annotations: { kept: 'yes' } },
  });
});

test('a record about a Secret is stored sealed, and is read back whole', async () => {
  const created = [];
  const api = {
    get: async () => ({ data: { key: Buffer.alloc(32, 1).toString('base64') } }),
    create: async (_, record) => void created.push(record),
  };
  const host = { name: 'thyra', namespace: 'thyra', cluster: { api } };
  const admission = { resource: { group: '', resource: 'secrets' }, oldObject: { data: { key: 'password' } } };
  await storeRecord(host, { group: 'ur-a', work: 'generate', spec: {} }, { admission });
  const [{ metadata, spec }] = created;
  expect(JSON.stringify(spec) + Buffer.from(spec.packed.text, 'base64')).not.toContain('password');
  expect(await readRequests(host, { name: metadata.name, spec })).toEqual([{ admission }]);
});

test('sealed bytes open only with their key, and in their own record', () => {
  const [key, other] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
  const sealed = seal(key, 'ur-a', Buffer.from('password'));
  expect(sealed.includes('password')).toBe(false);
  expect(unseal(key, 'ur-a', sealed).toString()).toBe('password');
  expect(() => unseal(other, 'ur-a', sealed)).toThrow();
  expect(() => unseal(key, 'ur-b', sealed)).toThrow();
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

test('an origin fits in an annotation, however many groups its requesters are in', () => {
  const user = { username: 'ann', groups: Array.from({ length: 300 }, (_, at) => `group-${at}`.padEnd(36, '0')) };
  const claims = Array.from({ length: 30 }, (_, at) => ({ rule: 'r', trigger: { uid: `${at}` }, user }));
  const origin = withOthers({ rule: 'r', trigger: { uid: 'owner' }, user }, claims);
  expect(JSON.stringify(origin).length).toBeLessThan(100_000);
  expect([origin.hasMore, origin.others.at(-1).trigger.uid]).toEqual([true, '29']);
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

test('a row that arrives late does not replace that of a later request', () => {
  const stored = revise([], revision(stamped(row('a', 'pass'), 2500, '9'), stamped(row('b', 'pass'), 1000, '5')), 0);
  const late = { ...revision(row('a', 'fail'), row('b', 'fail')), isNewer: (each) => timeOf(each) > 2400 };
  expect(revise(stored, late, 3000).map(({ result }) => result)).toEqual(['pass', 'fail']);
});

test('a report that is too long keeps its failures', () => {
  const passes = Array.from({ length: 1200 }, (_, at) => row(`a${at}`, 'pass'));
  const rows = revise([], revision(...passes, row('z', 'fail')), 0);
  expect(rows).toHaveLength(1000);
  expect(rows.at(-1).result).toBe('fail');
});

test.each(['x', '<', '語'])(
  'a report of long messages of %s keeps every row, fits in etcd, and then stays as it is',
  (letter) => {
    const long = Array.from({ length: 1000 }, (_, at) => ({ ...row(`a${at}`, 'fail'), message: letter.repeat(4096) }));
    const rows = revise([], revision(...long), 0);
    expect(rows).toHaveLength(1000);
    expect(Buffer.byteLength(JSON.stringify(rows).replaceAll('<', '\\u003c'))).toBeLessThan(1.1 * 2 ** 20);
    expect(revise(rows, revision(...long), 5000)).toBeUndefined();
  },
);
