import { expect, test } from 'vitest';
import { conditions, configMap, exception, on, policy, run, runOnPayload } from './harness.ts';

const deleting = (expression, spec = {}) =>
  policy('DeletingPolicy', {
    schedule: '0 * * * *',
    matchConstraints: on('configmaps', '', []),
    conditions: conditions(expression),
    ...spec,
  });
const old = deleting("object.metadata.name == 'old'");

test('what meets the conditions goes, whatever operations the rule names', async () => {
  expect((await run(old, configMap('old'))).outcome).toMatchObject({ status: 'pass', deletes: true });
  expect((await run(old, configMap('new'))).outcome).toMatchObject({ status: 'fail', deletes: false });
});

test('an error or an exception deletes nothing', async () => {
  const { outcome } = await run(deleting('object.nope == 1'), configMap('old'));
  expect([outcome.status, outcome.deletes]).toEqual(['error', undefined]);
  const spared = await run([old, exception('DeletingPolicy', {})], configMap('old'));
  expect(spared.outcome).toMatchObject({ deletes: false, exceptions: ['ops/e'] });
});

test('one that names no resource is tried on JSON alone', async () => {
  const loose = deleting('true', { matchConstraints: undefined });
  expect((await runOnPayload(loose, {})).statuses).toEqual(['pass']);
  expect((await run(loose, configMap())).statuses).toEqual([]);
});
