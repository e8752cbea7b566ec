import { availableParallelism } from 'node:os';
import { expect, test } from 'vitest';
import { noLatest, pod, policy, toText, workspace } from './workspace.ts';

const COUNT = 5010;
const isBad = (at) => at % 7 === 4;
const pods = Array.from({ length: COUNT }, (_, at) => pod(`p${at}`, isBad(at) ? 'a:latest' : 'a:1'));
const files = { 'p.yaml': policy('pinned', noLatest()) };

test('a large input from standard input is shared between threads, and reported whole and in order', () => {
  const line = 'apply p.yaml -r - -p --output-format json --show-performance';
  const { status, stdout, stderr } = workspace(files).run(line, toText(pods));
  const { results, summary } = JSON.parse(stdout);
  expect(status).toBe(1);
  expect(results.map(({ resources, result }) => `${resources[0].name} ${result}`)).toEqual(
    pods.map((_, at) => `p${at} ${isBad(at) ? 'fail' : 'pass'}`),
  );
  expect(summary).toEqual({ pass: 4294, fail: 716, warn: 0, error: 0, skip: 0 });
  expect(new Set(results.map(({ timestamp }) => timestamp.seconds)).size).toBe(1);
  expect(/a second thread judged [1-9]/.test(stderr)).toBe(availableParallelism() > 1);
});

test('the last violation of a large file has its line', () => {
  const { stdout } = workspace({ ...files, 'r.yaml': pods }).run('apply p.yaml -r r.yaml');
  expect(stdout).toContain(`r.yaml:${COUNT * 9 - 1}:12: spec.containers[0].image`);
  expect(stdout.match(/^policy pinned/gm)).toHaveLength(716);
});

test.each([[[COUNT - 1]], [[2000, COUNT - 1]]])('of broken manifests at %j, the first is the error', (places) => {
  const broken = pods.map((each, at) => (places.includes(at) ? pod(at, 'a:1') : each));
  const { status, stderr } = workspace({ ...files, 'r.yaml': broken }).run('apply p.yaml -r r.yaml -p');
  expect([status, stderr]).toEqual([2, expect.stringContaining(`r.yaml:${places[0] * 9 + 4}:9: error: name must be`)]);
});
