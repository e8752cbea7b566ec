import { afterAll, beforeAll, expect, test } from 'vitest';
import { meaningOf } from '../../../src/convert/check/meaning.ts';
import { classic, convert, engineOf } from '../../convert/harness.ts';
import { BUSY, MUTATIONS } from '../../convert/mutations.ts';
import { startControlPlane } from '../control-plane.js';
import { compareOnApiServer } from './mutations.js';

let cluster;
beforeAll(async () => void (cluster = await startControlPlane()));
afterAll(() => cluster?.stop());

const metadata = { name: 'web', namespace: 'default' };
const template = (restartPolicy) => ({ metadata: { labels: { app: 'web' } }, spec: { ...BUSY.spec, restartPolicy } });
const resources = [
  { ...BUSY, metadata },
  // The API server refuses any apply configuration for a Pod that repeats a variable.
  {
    ...BUSY,
    metadata,
    spec: {
      ...BUSY.spec,
      containers: [...BUSY.spec.containers, { name: 'twice', image: 'a', env: [{ name: 'A' }, { name: 'A' }] }],
    },
  },
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { selector: { matchLabels: { app: 'web' } }, template: template('Always') },
  },
  {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata,
    spec: { schedule: '0 0 * * *', jobTemplate: { spec: { template: template('Never') } } },
  },
];

test('the API server mutates under a converted policy as Thyra does under the original', async () => {
  const trials = MUTATIONS.map(([name, , rule]) => ({
    name,
    resources,
    converted: convert(classic(rule), { to: 'native', check: false }),
    mutate: (resource) => engineOf([classic(rule)]).run(resource).patched,
  }));
  const labels = classic({ mutate: { patchStrategicMerge: { metadata: { labels: { '+(team)': 'a' } } } } }, {}, [
    'Secret',
  ]);
  const converted = convert(labels, { to: 'native', check: false });
  expect(converted[0].spec.mutations[0].patchType).toBe('ApplyConfiguration');
  trials.push({
    name: 'a default label',
    resources: [{ apiVersion: 'v1', kind: 'Secret', metadata }],
    converted,
    mutate: (resource) => engineOf([labels]).run(resource).patched,
  });
  const rows = await compareOnApiServer(cluster, trials, meaningOf);
  expect(rows).toHaveLength(MUTATIONS.length * resources.length + 1);
  expect(new Set(rows.filter(({ isChanged }) => isChanged).map(({ name }) => name)).size).toBe(trials.length);
  for (const { name, resource, actual, expected, refusal } of rows) {
    expect(refusal, name).toBeUndefined();
    expect(actual, `${name}, on a ${resource.kind}`).toEqual(expected);
  }
});
