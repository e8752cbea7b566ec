import { expect, test } from 'vitest';
import { recordResults } from '../../src/controllers/events/describe.ts';
import { compile } from '../../src/engine/compile.ts';
import { pod, requireLabel, reviewOf } from '../webhook/fixtures.ts';

const set = compile([{ value: requireLabel('team') }]);
const [policy] = set.policies;
const result = { policy, rule: policy.rules[0], outcome: { status: 'fail', message: 'saw hunter2' } };

function eventsOf(object, request = {}, blocked = false, deny = blocked) {
  const results = [{ ...result, actions: { deny } }];
  const events = [];
  const recorder = { wantsSuccesses: false, emit: (describe) => events.push(...describe()) };
  recordResults(recorder, { source: 'admission', admission: reviewOf(object, request).request, results, blocked, set });
  return events.map(({ regarding, message }) => `${regarding.kind}: ${message}`);
}

test('a violation is told on the policy, and on the resource if that was admitted', () => {
  expect(eventsOf(pod())).toEqual([
    'ClusterPolicy: Pod default/web: [rule] fail; saw hunter2',
    'Pod: policy require-team/rule fail: saw hunter2',
  ]);
  expect(eventsOf(pod(), {}, true)).toEqual(['ClusterPolicy: Pod default/web: [rule] fail (blocked); saw hunter2']);
});

test('there are none for a dry run or a resource that is being deleted', () => {
  expect(eventsOf(pod(), { dryRun: true })).toEqual([]);
  expect(eventsOf(null, { operation: 'DELETE', oldObject: pod() })).toEqual([]);
  expect(eventsOf({ ...pod(), metadata: { name: 'web', deletionTimestamp: '2026-01-01T00:00:00Z' } })).toEqual([]);
});

test('an Audit rule is not said to have blocked what another rule denied', () => {
  expect(eventsOf(pod(), {}, true, false)).toEqual(['ClusterPolicy: Pod default/web: [rule] fail; saw hunter2']);
});
