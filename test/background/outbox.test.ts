import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { ApiError } from '../../src/cluster/api-error.ts';
import { storeLoss } from '../../src/controllers/reports/backlog.ts';
import { outboxOf } from '../../src/controllers/reports/outbox.ts';
import { eventually } from '../cluster/eventually.js';

/** A replica whose backlog is full, and whose reads of resources wait until `resume` is called. */
function replica(onTestFinished) {
  const life = new AbortController();
  onTestFinished(() => life.abort());
  const state = { losses: new Map(), read: [], warnings: [], isRefusing: false, resume: undefined, stop: undefined };
  const resumed = new Promise((resolve) => (state.resume = resolve));
  const put = async (_, record) => {
    if (state.isRefusing) throw new ApiError(403, 'exceeded quota');
    state.losses.set(record.metadata.name, record);
    return record;
  };
  const api = {
    list: async () => Array(400).fill({}),
    get: async ({ name }) => state.losses.get(name),
    create: put,
    replace: put,
  };
  const set = { policies: [] };
  const host = {
    flags: { reportApi: 'wgpolicyk8s.io', reportResults: 'pass', reportRules: 'validate' },
    cluster: { api, read: (subject) => resumed.then(() => void state.read.push(subject.namespace)) },
    log: { warn: (_, message) => state.warnings.push(message), debug() {} },
    registry: new Registry(),
    signal: life.signal,
    policies: () => set,
    onStop: (finish) => (state.stop = finish),
  };
  const queue = (namespace, count, at) => {
    for (let name = 0; name < count; name++)
      outboxOf(host).queue({ subject: { kind: 'Pod', namespace, name, uid: 'uid' }, at, units: [], rows: [] });
  };
  const overflows = async () =>
    (await host.registry.getSingleMetric('thyra_report_overflows_total').get()).values[0].value;
  return { host, state, queue, overflows, specs: () => [...state.losses.values()].map(({ spec }) => spec) };
}

test.concurrent('a full backlog leaves the rows of the busiest namespace to a repair, and spares a quiet one', async ({
  onTestFinished,
}) => {
  const { state, queue, overflows, specs } = replica(onTestFinished);
  queue('busy', 1500, 100_000);
  queue('quiet', 2, 200_000);
  await eventually(async () => expect(await overflows()).toBeGreaterThan(0));
  expect(specs()).toMatchObject([{ lostSince: 85_000 }]);
  expect(state.warnings).toContainEqual(expect.stringContaining('found no room'));
  expect(await overflows()).toBeLessThanOrEqual(502);
  // This ends the other 1,000 at once, where their pace would take ten seconds.
  state.resume();
  await state.stop();
  expect(state.read.filter((namespace) => namespace === 'quiet')).toHaveLength(2);
});

test.concurrent('no row is given up until its loss is on record', async ({ onTestFinished }) => {
  const { state, queue, overflows, specs } = replica(onTestFinished);
  state.isRefusing = true;
  queue('busy', 1500, 100_000);
  await eventually(() => state.warnings.includes('could not store the report rows that wait'));
  expect(await overflows()).toBe(0);
  state.isRefusing = false;
  await eventually(async () => expect(await overflows()).toBeGreaterThan(0));
  expect(specs()).toHaveLength(1);
});

test.concurrent('stuck rows that hold too many records give way, those of the namespace that holds the most', async ({
  onTestFinished,
}) => {
  const { host, overflows, specs } = replica(onTestFinished);
  host.cluster.read = () => Promise.reject(new ApiError(500, 'a webhook failed'));
  const freed = [];
  for (const [name, namespace] of ['small', ...Array(100).fill('large')].entries()) {
    const batch = { subject: { kind: 'Pod', namespace, name }, at: 100_000, units: [], rows: [] };
    void outboxOf(host)
      .adopt([batch])
      .then(() => freed.push(namespace));
  }
  await eventually(() => freed.length > 0);
  expect([freed, await overflows()]).toEqual([Array(100).fill('large'), 100]);
  expect(specs()).toMatchObject([{ lostSince: 85_000, namespace: 'large' }]);
});

test('losses in one place share a record, which keeps the earliest time', async ({ onTestFinished }) => {
  const { host, specs } = replica(onTestFinished);
  for (const [lostSince, namespace] of [[2], [1], [3], [4, 'shop'], [5, '']])
    await storeLoss(host, { lostSince, namespace });
  expect(specs().map(({ lostSince, namespace }) => [lostSince, namespace])).toEqual([
    [1, undefined],
    [4, 'shop'],
    [5, ''],
  ]);
});

test('a loss is noted though a repair removes its record at that moment', async ({ onTestFinished }) => {
  const { host, state, specs } = replica(onTestFinished);
  await storeLoss(host, { lostSince: 1 });
  host.cluster.api.replace = () => (state.losses.clear(), Promise.reject(new ApiError(404, 'not found')));
  await storeLoss(host, { lostSince: 2 });
  expect(specs()).toHaveLength(1);
});
