import { describe, expect, test } from 'vitest';
import { compile, decide } from '../../src/index.ts';
import { admissionOf, outcomes, pod, policy, run, saying, statuses } from '../classic/harness.ts';

const ENFORCE = { validationFailureAction: 'Enforce' };
const label = (key, value) => ({
  name: key,
  mutate: { patchStrategicMerge: { metadata: { labels: { [key]: value } } } },
});
const named = (name, rule, spec) => policy(rule, spec, { name });
const decision = (documents, object = pod(), options = {}) =>
  decide(run(documents, object, options), admissionOf(object, options.admission));

describe('mutation', () => {
  test('each policy sees the output of the last, and the answer is one patch', () => {
    const policies = [
      named('one', label('a', 'x')),
      named('two', label('b', '{{ request.object.metadata.labels.a }}y')),
    ];
    expect(decision(policies).patch).toEqual([{ op: 'add', path: '/metadata/labels', value: { a: 'x', b: 'xy' } }]);
  });

  test('a policy with an error adds nothing, and its failure policy decides', () => {
    const broken = (failurePolicy) => [
      named('one', [label('a', 'x'), label('b', '{{ request.nope }}')], { failurePolicy }),
      named('two', label('c', 'z')),
    ];
    expect(decision(broken('Ignore'))).toMatchObject({
      allowed: true,
      patch: [{ value: { c: 'z' } }],
      warnings: [expect.stringContaining('policy one.b:')],
    });
    expect(decision(broken('Ignore')).patch[0].value).not.toHaveProperty('a');
    expect(decision(broken('Fail'))).toMatchObject({ allowed: false, patch: [] });
  });

  test('a schema error is the fault of the rule that adds it', () => {
    const typo = policy({ mutate: { patchStrategicMerge: { spec: { hostPID: 'yes please' } } } });
    expect(statuses(run(typo, pod()))).toEqual(['error']);
    expect(statuses(run(policy(label('a', 'x')), pod({ hostPID: 'yes please' })))).toEqual(['pass']);
  });

  test('a terminating resource is validated but not mutated', () => {
    const object = pod({}, { deletionTimestamp: '2026-01-01T00:00:00Z' });
    const evaluation = run(policy([label('a', 'x'), saying('no')]), object, { admission: { operation: 'UPDATE' } });
    expect([evaluation.patched, statuses(evaluation)]).toEqual([object, ['fail']]);
  });

  test('the rules that applied can be recorded', () => {
    const { patched } = run(policy(label('a', 'x')), pod(), { request: { recordMutations: true } });
    expect(patched.metadata.annotations).toEqual({
      'policies.kyverno.io/last-applied-patches': 'a.sample.kyverno.io: added /metadata/labels\n',
    });
  });
});

describe('actions', () => {
  test('a denial is worded as by Kyverno', () => {
    expect(decision(policy(saying("it's: wrong"), ENFORCE)).message).toBe(
      "\n\nresource Pod/shop/web was blocked due to the following policies \n\nsample:\n  check: 'it''s: wrong'\n",
    );
  });

  test.each([
    [{}, {}, true],
    [{ failureAction: 'Audit' }, ENFORCE, true],
    [{ failureAction: 'Enforce' }, {}, false],
    [{ failureAction: 'Audit', failureActionOverrides: [{ action: 'Enforce', namespaces: ['sh*'] }] }, {}, false],
    [{}, { ...ENFORCE, validationFailureActionOverrides: [{ action: 'Audit', namespaces: ['shop'] }] }, true],
  ])('a rule with %j in a policy with %j: allowed is %s', (validate, spec, allowed) => {
    expect(decision(policy({ validate: { deny: {}, ...validate } }, spec)).allowed).toBe(allowed);
  });

  test('applyRules One stops at the first rule that applies', () => {
    const rules = ['a', 'b'].map((name) => saying(name, { name }));
    expect(statuses(run(policy(rules, { applyRules: 'One' }), pod()))).toEqual(['fail']);
  });
});

describe('an update of an object that already failed', () => {
  const pattern = { spec: { hostPID: false } };
  const update = (rule, oldObject = pod()) =>
    statuses(run(policy(rule, ENFORCE), pod(), { admission: { operation: 'UPDATE', oldObject } }));

  test('is a skip', () => {
    expect(update({ validate: { pattern } })).toEqual(['skip']);
  });

  test('fails if the old object passed, or the rule says so', () => {
    expect(update({ validate: { pattern } }, pod({ hostPID: false }))).toEqual(['fail']);
    expect(update({ validate: { pattern, allowExistingViolations: false } })).toEqual(['fail']);
  });

  test('fails under a rule aimed at updates, or at this user', () => {
    const aimed = (filter) => ({ validate: { pattern }, match: { any: [filter] } });
    expect(update(aimed({ resources: { kinds: ['Pod'], operations: ['UPDATE'] } }))).toEqual(['fail']);
    expect(update(aimed({ resources: { kinds: ['Pod'] }, subjects: [{ kind: 'User', name: 'dev' }] }))).toEqual([
      'fail',
    ]);
  });

  test('is not excused by an error on the old object', () => {
    const conditions = [{ key: '{{ request.object.spec.containers }}', operator: 'NotEquals', value: [] }];
    expect(update({ validate: { deny: { conditions } } }, { ...pod(), spec: {} })).toEqual(['fail']);
  });
});

test('policies wait for their lookups together, and keep their order', async () => {
  const answers = [];
  const apiCall = ({ path }) => new Promise((resolve) => answers.push(() => resolve(path)));
  const asking = (name) =>
    named(name, saying('{{ reply }}', { context: [{ name: 'reply', apiCall: { urlPath: `/${name}` } }] }));
  const pending = run([asking('a'), named('b', saying('/b')), asking('c')], pod(), { ports: { apiCall } });
  expect(answers).toHaveLength(2);
  for (const answer of answers.toReversed()) answer();
  expect(outcomes(await pending).map(({ message }) => message)).toEqual(['/a', '/b', '/c']);
});

test('compile says why a document is bad, and reuses what has not changed', () => {
  const good = { value: named('good', saying('no')) };
  const first = compile([good, { value: named('bad', { validate: { deny: {}, pattern: {} } }) }]);
  expect(first.policies.map(({ name }) => name)).toEqual(['good', 'bad']);
  expect(first.diagnostics).toMatchObject([{ severity: 'error', path: ['spec', 'rules', 0, 'validate'] }]);
  expect(compile([good], { previous: first }).policies[0]).toBe(first.policies[0]);
});

test('is_external_url judges a name by the addresses that the port gives', async () => {
  const rule = saying("external: {{ is_external_url('https://hooks.example.test/') }}");
  const ports = { addressesOf: async () => ['10.0.0.7'] };
  expect(outcomes(await run(policy(rule), pod(), { ports }))[0].message).toBe('external: false');
});
