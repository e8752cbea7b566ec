import { expect, test } from 'vitest';
import { decide } from '../../src/index.ts';
import { admissionOf, pod, policy, run, statuses } from '../classic/harness.ts';
import { byKey, keyPair, podOf, portsWith, signedBy, verifying } from '../images/harness.ts';
import { startRegistry } from '../images/registry.ts';

const unreadable = () => {
  throw new Error('the API server is away');
};
const isAllowed = (evaluation) => decide(evaluation, admissionOf(pod())).allowed;
const namespaceSelector = { matchLabels: { tier: 'live' } };

test('a lookup that fails at once is an error too, and not "no match"', () => {
  const match = { any: [{ resources: { kinds: ['Pod'], namespaceSelector } }] };
  const rule = { match, validate: { failureAction: 'Enforce', deny: {} } };
  const evaluation = run(policy(rule), pod(), { ports: { getResource: unreadable } });
  expect(statuses(evaluation)).toEqual(['error']);
  expect(isAllowed(evaluation)).toBe(false);
});

test('a rule whose action cannot be worked out is enforced', () => {
  const failureActionOverrides = [{ action: 'Enforce', namespaceSelector }];
  const audited = policy({ validate: { failureAction: 'Audit', failureActionOverrides, deny: {} } });
  expect(isAllowed(run(audited, pod(), { ports: { getResource: () => ({ metadata: {} }) } }))).toBe(true);
  expect(isAllowed(run(audited, pod(), { ports: { getResource: unreadable } }))).toBe(false);
});

test('an error on the old object is no existing violation', () => {
  const preconditions = [
    { key: '{{ to_boolean(request.object.metadata.labels.on) }}', operator: 'Equals', value: true },
  ];
  const guarded = policy({
    preconditions,
    validate: { failureAction: 'Enforce', pattern: { spec: { hostPID: false } } },
  });
  const labelled = (on) => pod({ hostPID: true }, { labels: { on } });
  const from = (on) => run(guarded, labelled('true'), { admission: { operation: 'UPDATE', oldObject: labelled(on) } });
  expect(statuses(from('true'))).toEqual(['skip']);
  expect(statuses(from('neither'))).toEqual(['fail']);
});

test("a variable's default does not stand in for a value that is past a limit", () => {
  const grown = { jmesPath: "replace_all(request.object.spec.text, 'a', request.object.spec.text)" };
  const validate = { deny: { conditions: [{ key: '{{ size }}', operator: 'GreaterThan', value: 0 }] } };
  for (const jmesPath of [`length(${grown.jmesPath})`, 'length(grown)']) {
    const context = [
      { name: 'grown', variable: grown },
      { name: 'size', variable: { jmesPath, default: 0 } },
    ];
    const on = (length) => statuses(run(policy({ context, validate }), pod({ text: 'a'.repeat(length) })));
    expect([on(5), on(5000)]).toEqual([['fail'], ['error']]);
  }
});

test('the images of an object that is being deleted are still verified', async () => {
  const oldObject = pod({}, { deletionTimestamp: '2030-01-01T00:00:00Z' });
  const object = { ...podOf((await startRegistry()).image().tagged), metadata: oldObject.metadata };
  for (const phase of ['verifyImages', 'validate']) {
    const evaluation = await run(verifying(signedBy(byKey(keyPair()))), object, {
      admission: { operation: 'UPDATE', oldObject: { ...object, spec: podOf().spec } },
      request: { phases: [phase] },
      ports: { images: portsWith() },
    });
    expect(statuses(evaluation)).toEqual(['fail']);
  }
});
