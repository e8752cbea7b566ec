import { expect, test } from 'vitest';
import { creationOf, podSecurityPolicies, workloadPods } from '../../bench/inputs.js';
import { differences, readReport } from '../../scripts/compare-with-kyverno/answers.js';
import { compile, evaluate, noPorts } from '../../src/index.ts';

function brokenChecks(cel) {
  const set = compile(podSecurityPolicies({ cel }).map((value) => ({ value })));
  return workloadPods(119).map((pod) => {
    const { results } = evaluate(set, { admission: creationOf(pod) }, noPorts);
    expect(results).toHaveLength(18);
    const others = results.filter(({ outcome }) => outcome.status !== 'pass');
    return others.map(({ policy, outcome }) => `${policy.name} ${outcome.status}`).sort();
  });
}

test("the benchmarks' Pods break every check, and the same ones in both languages", () => {
  const classic = brokenChecks(false);
  expect(brokenChecks(true)).toEqual(classic);
  expect(new Set(classic.flat())).toEqual(
    new Set(podSecurityPolicies().map(({ metadata }) => `${metadata.name} fail`)),
  );
  expect(classic.filter((broken) => broken.length > 0)).toHaveLength(34);
});

test('the comparison with Kyverno sees a changed verdict and a repeated one, but not their order', () => {
  const row = (name, result) => ({ policy: 'p', rule: 'r', result, resources: [{ kind: 'Pod', name }] });
  const verdicts = (...results) => readReport(`a log line\n${JSON.stringify({ kind: 'Report', results })}`).verdicts;
  const [a, b] = [row('a', 'pass'), row('b', 'fail')];
  expect(differences(verdicts(a, b), verdicts(b, a))).toEqual([]);
  expect(differences(verdicts(a), verdicts(a, a))).toEqual(['only Thyra   ["p","r","Pod","","a","pass"]']);
  expect(differences(verdicts(b), verdicts(row('b', 'pass')))).toHaveLength(2);
});
