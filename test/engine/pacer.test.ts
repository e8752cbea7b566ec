import { expect, test, vi } from 'vitest';
import { meter } from '../../src/values/meter.ts';
import { outcomes, pod, policy, run, saying } from '../classic/harness.ts';

test('a policy whose interruption was caught and ignored still starts afresh elsewhere', async () => {
  const now = vi.fn(Date.now).mockImplementationOnce(() => {
    expect(() => meter(1_000_000)).toThrow();
    return 0;
  });
  const outcome = { status: 'pass', message: 'from elsewhere' };
  const runElsewhere = async () => ({ results: [{ rule: 0, outcome, actions: {}, milliseconds: 1 }] });
  const scheduler = { pause: async () => {}, cpuTime: () => 0, runElsewhere };
  const evaluation = await run(policy(saying('{{ time_now() }}')), pod(), { ports: { now, scheduler } });
  expect(outcomes(evaluation)).toEqual([outcome]);
});
