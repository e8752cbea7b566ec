// This folder runs a `kyverno-test.yaml`. `load.ts` reads the files that it names, each resource is judged once, and
// every expectation is then compared with those results to give the rows that `thyra test` prints.
import type { Expectation } from '../input/file-schemas.ts';
import type { Judgement } from '../judge.ts';
import { judgeCandidates, type TestedResource } from './candidates.ts';
import { runCheck } from './checks.ts';
import { checkExpectation } from './expectations.ts';
import type { Suite } from './load.ts';
import { EXCLUDED, type TestRow } from './row.ts';

interface RunOptions {
  /** Whether `result: skip` fails for a resource that the rule does not match. */
  readonly strict?: boolean | undefined;
  /** Gives the part of an expectation that is to run, if any. */
  readonly narrow?: (expectation: Expectation) => Expectation | undefined;
}

interface SuiteRun {
  readonly rows: readonly TestRow[];
  /** There is one for each subject and operation. */
  readonly judgements: readonly Judgement[];
}

export async function runSuite(suite: Suite, { strict, narrow = (each) => each }: RunOptions = {}): Promise<SuiteRun> {
  const byOperation = new Map<Expectation['operation'], TestedResource[]>();
  const candidatesFor = async (operation: Expectation['operation']): Promise<TestedResource[]> => {
    const candidates = byOperation.get(operation) ?? (await judgeCandidates(suite, operation));
    byOperation.set(operation, candidates);
    return candidates;
  };
  const judgementsOf = (candidates: readonly TestedResource[]): Judgement[] => [
    ...new Set(candidates.map(({ judgement }) => judgement)),
  ];

  const rows: TestRow[] = [];
  for (const [at, written] of (suite.test.results ?? []).entries()) {
    const expectation = narrow(written);
    if (!expectation) continue;
    const { policy, rule = '', operation } = expectation;
    const checked = await checkExpectation(suite, expectation, await candidatesFor(operation));
    const path = ['results', at];
    for (const { resource, passed, reason, message } of checked)
      rows.push({ resource, passed, reason, message, policy, rule, path });
  }
  for (const [at, check] of (suite.test.checks ?? []).entries()) {
    const checked = runCheck(check, judgementsOf(await candidatesFor(undefined)), suite.offline.ports);
    rows.push(...checked.map((row) => ({ ...row, path: ['checks', at] })));
  }
  return {
    rows: strict ? rows.map((row) => (row.reason === EXCLUDED ? { ...row, passed: false } : row)) : rows,
    judgements: judgementsOf([...byOperation.values()].flat()),
  };
}
