import { afterEach, expect, test, vi } from 'vitest';
import { CachedProjection } from '../../src/controllers/global-context/projection.ts';
import { project } from '../../src/rules/global-context-entry.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { deepEqual } from '../../src/values/json.ts';
import { metered } from '../../src/values/meter.ts';

const spec = { projections: [{ name: 'count', jmesPath: 'length(list)' }] };
/** To pass over this list is one operation of more steps than the main thread takes. */
const long = (extra = 0) => Array.from({ length: 500_000 + extra });

afterEach(() => vi.restoreAllMocks());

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
  [{ jmesPath: 'sort([].metadata.name)' }],
  [{ jmesPath: 'sort(items[].metadata.name)' }, (items) => ({ items })],
  [{ jmesPath: '[[?odd].metadata.name | [*].to_upper(@), [?!odd].[metadata.name][], [*].odd]' }],
  [
    {
      jmesPath:
        '[sort_by(@, &metadata.name)[].odd, sort_by(@, &to_string(odd))[].metadata.name, max_by(@, &metadata.name)]',
    },
  ],
  [{ expression: 'object.filter(o, o.odd).map(o, [o.metadata.name, object.size()])' }],
  [{ expression: '[object.map(o, o.odd), object.transformList(at, o, at)]' }],
  [{ expression: '[true, false].map(odd, object.filter(o, o.odd == odd)[0].metadata.name)' }],
])('%j over many resources stays here, and gives the same in slices', async (written, dataOf = (items) => items) => {
  const data = dataOf(
    Array.from({ length: 20_000 }, (_, at) => ({ odd: at % 2 > 0, metadata: { name: `pod-${at}` } })),
  );
  const given = { projections: [{ name: 'p', ...written }] };
  const whole = project(given, 'p', data, { now: Date.now, random: Math.random });
  let now = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => (now += 1));
  const answer = new CachedProjection(given, 'p', () => data, vi.fn()).read();
  // Only an outermost loop of CEL is cut into parts.
  expect(answer instanceof Promise).toBe(!written.expression?.startsWith('[true'));
  expect(deepEqual(await answer, whole)).toBe(true);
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
