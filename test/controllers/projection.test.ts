import { expect, test, vi } from 'vitest';
import { CachedProjection } from '../../src/controllers/global-context/projection.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { metered } from '../../src/values/meter.ts';

const spec = { projections: [{ name: 'count', jmesPath: 'length(list)' }] };
/** To pass over this list is one operation of more steps than the main thread takes. */
const long = (extra = 0) => Array.from({ length: 500_000 + extra });

function projectionOf(data, elsewhere) {
  const entry = { data };
  const projection = new CachedProjection(spec, 'count', () => ({ list: entry.data }), elsewhere);
  const change = (next) => {
    entry.data = next;
    projection.forget();
  };
  return { read: () => projection.read(), change };
}

test("a cheap projection is computed at once, and not under its reader's check", () => {
  const { read, change } = projectionOf(Array.from({ length: 6000 }), undefined);
  const check = vi.fn();
  expect(metered(check, read)).toBe(6000);
  expect(check).not.toHaveBeenCalled();
  change(7);
  expect(read).toThrow('Invalid type');
});

test.each([
  ['sort([].metadata.name)[0]', (items) => items],
  ['sort(items[].metadata.name)[0]', (items) => ({ items })],
])('%s stays here over many resources, which would take far longer to send', (jmesPath, dataOf) => {
  const data = dataOf(Array.from({ length: 20_000 }, (_, at) => ({ metadata: { name: `pod-${at}` } })));
  const projection = new CachedProjection({ projections: [{ name: 'p', jmesPath }] }, 'p', () => data, vi.fn());
  expect(projection.read()).toBe('pod-0');
});

test('a costly projection is computed elsewhere, once for all its readers', async () => {
  const elsewhere = vi.fn(async (_spec, _name, data) => data.list.length);
  const { read } = projectionOf(long(), elsewhere);
  expect(await Promise.all([read(), read()])).toEqual([500_000, 500_000]);
  expect(read()).toBe(500_000);
  expect(elsewhere).toHaveBeenCalledOnce();
});

test('changes during a job share one further job, and no reader gets older data than it could see', async () => {
  const ends = [];
  const { read, change } = projectionOf(
    long(),
    (_spec, _name, data) => new Promise((resolve) => ends.push(() => resolve(data.list.length))),
  );
  const first = read();
  await vi.waitFor(() => expect(ends).toHaveLength(1));
  const later = [1, 2].map((extra) => (change(long(extra)), read()));
  ends[0]();
  await vi.waitFor(() => expect(ends).toHaveLength(2));
  ends[1]();
  expect(await Promise.all([first, ...later])).toEqual([500_000, 500_002, 500_002]);
  expect(read()).toBe(500_002);
});

test("a projection's own fault is remembered, and a thread's failure is not", async () => {
  const elsewhere = vi.fn().mockRejectedValueOnce(new Error('ended')).mockRejectedValueOnce(new EvaluationError('bad'));
  const { read } = projectionOf(long(), elsewhere);
  await expect(read()).rejects.toThrow('ended');
  await expect(read()).rejects.toThrow('bad');
  expect(read).toThrow('bad');
});
