import { expect, test } from 'vitest';
import { conditions, configMap, exception, load, policy, run } from './harness.ts';

const KIND = 'ValidatingPolicy';
const strict = policy(KIND, {
  validations: [{ expression: 'object.data.image in exceptions.allowedImages + exceptions.allowedValues' }],
});
const object = configMap('a', { image: 'app:1' });

test('an exception whose conditions hold skips the policy', async () => {
  const { outcome } = await run(
    [strict, exception(KIND, { matchConditions: conditions("object.metadata.name == 'a'") })],
    object,
  );
  expect(outcome).toEqual({
    status: 'skip',
    name: 'exception',
    message: 'rule is skipped due to policy exception: ops/e',
    exceptions: ['ops/e'],
  });
});

test.each([
  ['has other conditions', exception(KIND, { matchConditions: conditions('false') }), 'fail'],
  ['names another kind', exception('MutatingPolicy', {}), 'fail'],
  ['has expired', exception(KIND, { expiresAt: '2029-12-31T23:59:59Z' }), 'fail'],
  ['has yet to expire', exception(KIND, { expiresAt: '2030-01-01T00:00:01Z' }), 'skip'],
  ['allows the image', exception(KIND, { images: ['app:1'] }), 'pass'],
  ['allows the value', exception(KIND, { allowedValues: ['app:1'] }), 'pass'],
  ['allows another image', exception(KIND, { images: ['app:2'] }), 'fail'],
  ['has a fault', exception(KIND, { matchConditions: conditions('object.nope == 1') }), 'error'],
])('one that %s', async (_, excepted, status) => {
  expect((await run([strict, excepted], object)).statuses).toEqual([status]);
});

test('a fault in an exception does not exempt from a policy that ignores errors', async () => {
  const lenient = { ...strict, spec: { ...strict.spec, failurePolicy: 'Ignore' } };
  const broken = exception(KIND, { matchConditions: conditions('object.nope == 1') });
  expect((await run([lenient, broken], object)).statuses).toEqual(['fail']);
});

test('the highest priority chooses the result', async () => {
  const urgent = exception(KIND, { reportResult: 'pass' }, { name: 'f', labels: { 'polex.kyverno.io/priority': '5' } });
  const { outcome } = await run([strict, exception(KIND, {}), urgent], object);
  expect(outcome).toMatchObject({ status: 'pass', message: 'rule is passed due to policy exception: ops/e, ops/f' });
});

test('an expiry that cannot be read is refused', () => {
  expect(load(exception(KIND, { expiresAt: 'next week' })).exceptions).toEqual([]);
  expect(load(exception(KIND, { expiresAt: '2031-02-31T00:00:00Z' })).exceptions).toEqual([]);
});

const ticket = { expression: "'ticket' in object.metadata.annotations", message: 'Add a ticket.' };
const controlled = exception(KIND, {
  matchConditions: conditions("object.metadata.name == 'a'"),
  validations: [ticket],
});
const refusing = policy(KIND, {
  validations: [{ expression: "object.data.image != 'app:1'", message: 'Not this image.' }],
});

test.each([
  ['a', 'app:1', { ticket: '7' }, 'skip', 'policy exception'],
  ['a', 'app:1', {}, 'fail', 'Add a ticket.'],
  ['a', 'app:1', undefined, 'fail', 'is not met'],
  ['a', 'app:2', undefined, 'pass', 'success'],
  ['b', 'app:1', {}, 'fail', 'Not this image.'],
])('under an exception with validations, %s with %s and %j is a %s', async (name, image, annotations, status, text) => {
  const { outcome } = await run([refusing, controlled], configMap(name, { image }, annotations && { annotations }));
  expect(outcome).toMatchObject({ status, message: expect.stringContaining(text) });
});

test('an exception for another mode exempts nothing, and an unknown mode is invalid', async () => {
  expect((await run([refusing, exception(KIND, { evaluationMode: 'JSON' })], object)).statuses).toEqual(['fail']);
  expect(load(exception(KIND, { evaluationMode: 'XML' })).diagnostics).toMatchObject([{ severity: 'error' }]);
});
