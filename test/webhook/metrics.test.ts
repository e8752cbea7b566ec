import { expect, test } from 'vitest';
import { compile } from '../../src/engine/compile.ts';
import { AdmissionMetrics, MAX_RULE_SERIES, MAX_SUBJECTS } from '../../src/server/webhook/metrics/admission-metrics.ts';
import { pod, requireLabel, reviewOf } from './fixtures.ts';

const count = (metrics, namespace, milliseconds = 1) =>
  metrics.countReview('validate', reviewOf(pod(), { namespace }).request, [], true, milliseconds);
const linesOf = (text, name) => text.split('\n').filter((line) => line.startsWith(name));

test('buckets are cumulative', () => {
  const metrics = new AdmissionMetrics();
  for (const milliseconds of [1, 7, 10, 40_000]) count(metrics, 'a', milliseconds);
  const buckets = linesOf(metrics.scrape([]), 'kyverno_admission_review_duration_seconds_bucket');
  expect(buckets.map((line) => Number(line.split(' ')[1]))).toEqual([1, ...Array(14).fill(3), 4]);
});

test('series are bounded, and no request goes uncounted', () => {
  const metrics = new AdmissionMetrics();
  for (let at = 0; at < 3 * MAX_SUBJECTS; at++) count(metrics, `n${at}`);
  expect(linesOf(metrics.scrape([]), 'kyverno_admission_requests_total')).toHaveLength(MAX_SUBJECTS + 1);
  const summed = linesOf(metrics.scrape(['resource_namespace']), 'kyverno_admission_requests_total');
  expect(summed).toEqual([expect.stringContaining(`} ${3 * MAX_SUBJECTS}`)]);
});

test('past a bound, the rules of tenants are counted together', () => {
  const [shared] = compile([{ value: requireLabel('team') }]).policies;
  const tenants = Array.from({ length: MAX_RULE_SERIES + 10 }, (_, at) => ({
    ...shared,
    namespace: `n${at}`,
    rules: [{ ...shared.rules[0] }],
  }));
  const metrics = new AdmissionMetrics();
  metrics.usePolicies([...tenants, shared]);
  metrics.usePolicies([...tenants.slice(0, -1), shared]);
  const results = tenants
    .slice(-3, -1)
    .map(({ rules: [rule] }) => ({ rule, outcome: { status: 'pass' }, milliseconds: 1 }));
  metrics.countReview('validate', reviewOf(pod()).request, results, true, 1);
  const text = metrics.scrape([]);
  expect(linesOf(text, 'kyverno_policy_rule_info_total')).toHaveLength(MAX_RULE_SERIES + 2);
  expect(linesOf(text, 'kyverno_policy_results_total')).toEqual([expect.stringMatching(/policy_name="_other".* 2$/)]);
});

test('a label’s value stays text', () => {
  const metrics = new AdmissionMetrics();
  count(metrics, 'a"} 1\nforged\\');
  expect(metrics.scrape([])).toContain(String.raw`resource_namespace="a\"} 1\nforged\\"} 1`);
});

test('changes of policies are counted, and a CEL kind has its mode as Kyverno spells it', () => {
  const policiesWith = (...validationActions) => {
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }];
    const spec = { validationActions, matchConstraints: { resourceRules }, validations: [{ expression: 'true' }] };
    const value = { apiVersion: 'policies.kyverno.io/v1', kind: 'ValidatingPolicy', metadata: { name: 'p' }, spec };
    return compile([{ value }]).policies;
  };
  const metrics = new AdmissionMetrics();
  for (const policies of [policiesWith('Deny'), policiesWith('Deny'), policiesWith('Audit'), []])
    metrics.usePolicies(policies);
  const changes = linesOf(metrics.scrape([]), 'kyverno_policy_changes_total');
  expect(changes.map((line) => /mode="(\w+)",policy_change_type="(\w+)"\} (\d+)/.exec(line).slice(1).join())).toEqual([
    'Deny,created,1',
    'Audit,updated,1',
    'Audit,deleted,1',
  ]);
});
