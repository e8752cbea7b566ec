import { expect, test } from 'vitest';
import { runTask } from '../../src/server/policy-thread/tasks.ts';
import { GenerateLabel } from '../../src/rules/classic/generate/labels.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { compiled } from '../classic/harness.ts';
import { addLabel, clusterPolicy, pod, requireLabel, reviewOf } from './fixtures.ts';

const bulk = Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`bulk-${at}`, 'x']));
const bodyOf = (...parts) => Buffer.from(JSON.stringify(reviewOf(...parts)));

test('the outline of a review has what Events, reports and filters read, and none of its bulk', async () => {
  const labels = { [GenerateLabel.policyName]: 'maker' };
  const metadata = { name: 'web', namespace: 'default', uid: 'u', resourceVersion: '7', deletionTimestamp: 'then' };
  const object = { ...pod(), metadata: { ...metadata, labels: { ...bulk, ...labels }, annotations: bulk }, spec: bulk };
  const request = { operation: 'UPDATE', subResource: 'status', dryRun: true, options: { fieldManager: 'thyra' } };
  const { outline } = await runTask({ type: 'outline', body: bodyOf(object, { ...request, oldObject: object, bulk }) });
  const names = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, labels } };
  expect(outline).toEqual(reviewOf(names, { ...request, oldObject: names }).request);
});

test('a verdict holds the finished patch and the results of the chosen rules, and no resource', async () => {
  const documents = [addLabel('skipped'), addLabel('seen'), requireLabel('team', {}, 'Audit')];
  const job = {
    body: bodyOf(pod(bulk)),
    documents,
    settings: compiled(documents).settings,
    phases: ['mutate', 'validate'],
    rules: [[], ['rule'], ['rule']],
    recordMutations: false,
  };
  let verdict;
  await runTask({ type: 'review', job }, noPorts, (given) => (verdict = given));
  expect(verdict.results.map(({ policy, outcome }) => `${policy} ${outcome.status}`)).toEqual(['1 pass', '2 fail']);
  expect(applyPatch(pod(bulk), JSON.parse(atob(verdict.patch.base64)))).toEqual(pod({ ...bulk, seen: 'yes' }));
  expect(JSON.stringify(verdict)).not.toContain('bulk-');
});

test('a costly policy that makes the object large sends none of it back', async () => {
  const documents = [clusterPolicy('pad', { mutate: { patchStrategicMerge: { metadata: { labels: bulk } } } })];
  const request = { admission: reviewOf(pod()).request };
  const job = { documents, settings: compiled(documents).settings, request, rules: ['rule'] };
  const within = (room) => runTask({ type: 'policy', job: { ...job, room } }, noPorts);
  expect((await within(2000)).patched).toEqual(pod(bulk));
  expect(await within(500)).toEqual({ results: [], hasOutgrown: true });
});

test('a projection gives its JSON text, or its fault', async () => {
  const spec = { projections: [{ name: 'sorted', jmesPath: 'sort(@)' }] };
  const over = (text) => runTask({ type: 'projection', spec, name: 'sorted', data: Buffer.from(text) }, noPorts);
  expect(String((await over('[9007199254740993,1]')).json)).toBe('[1,9007199254740993]');
  expect(await over('7')).toEqual({ fault: expect.stringContaining('Invalid type') });
});
