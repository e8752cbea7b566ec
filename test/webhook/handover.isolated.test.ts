import { expect, test, vi } from 'vitest';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { mutatingAfter } from '../../src/server/handover.ts';
import { serveJobs } from '../../src/server/policy-thread/thread.ts';
import { enforce } from '../../src/server/webhook/enforcer.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { compiled } from '../classic/harness.ts';
import { clusterPolicy, pod, reviewOf } from './fixtures.ts';

const tasks = [];

// A real thread would run the built program, so its code runs here, behind a real message channel.
vi.mock('node:worker_threads', () => ({
  Worker: function () {
    const { port1, port2 } = new MessageChannel();
    serveJobs(port2.on('message', ({ task }) => task && tasks.push(task.type)));
    port2.unref();
    return port1;
  },
}));

const patchesJson6902 = JSON.stringify([
  { op: 'add', path: '/spec/containers/-', value: { name: 'proxy' } },
  { op: 'add', path: '/metadata/labels/seen', value: 'yes' },
]);
const set = compiled(clusterPolicy('inject', { mutate: { patchesJson6902 } }));
const handle = mutatingAfter(
  { webhookState: async () => 'changing' },
  enforce({ ports: noPorts, policies: () => set }, 'mutate'),
);

test.each([
  ['a small Pod is handled on the main thread', 2, false, false],
  ['a Pod of many containers is handled on another', 1000, false, true],
  ['a large review is never parsed on the main thread', 2, true, true],
])('during a hand-over, %s, and each mutation applies once', async (_, count, isLarge, isElsewhere) => {
  const containers = [...Array.from({ length: count }, (__, at) => ({ name: `c${at}` })), { name: 'proxy' }];
  const review = reviewOf({ ...pod(), spec: { containers } });
  tasks.length = 0;
  const times = [performance.now(), performance.now() + 60_000];
  const { response } = await (isLarge
    ? handle.unparsed(Buffer.from(JSON.stringify(review)), ...times)
    : handle(review.request, ...times));
  const patched = applyPatch(review.request.object, JSON.parse(atob(response.patch)));
  expect(patched).toEqual({ ...pod({ seen: 'yes' }), spec: { containers } });
  expect(tasks.includes('mutate-once')).toBe(isElsewhere);
});
