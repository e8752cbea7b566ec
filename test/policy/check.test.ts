import { expect, test } from 'vitest';
import { checkDocument } from '../../src/policy/check.ts';
import { dropNulls } from '../../src/policy/drop-nulls.ts';
import { summarizeDiagnostic } from '../../src/policy/format-diagnostic.ts';

const policy = (rule) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name: 'p' },
  spec: { rules: [{ name: 'r', match: { any: [{ resources: { kinds: ['Pod'] } }] }, ...rule }] },
});
const check = (value) =>
  checkDocument({ value }).map((found) =>
    `${found.severity} ${summarizeDiagnostic(found)}`.replace('spec.rules[0]', ''),
  );

test.each([
  [{ validate: { pattern: { anything: null } }, exclude: null }, []],
  [{ preconditions: [{ key: 1, operator: 'Equals', value: 1 }] }, []],
  [{ validate: { patern: {} } }, ['error .validate.patern: unknown field "patern" (did you mean "pattern"?)']],
  [{ match: null, mach: {} }, ['error .mach: unknown field "mach" (did you mean "match"?)']],
  [{ constructor: 1 }, ['error .constructor: unknown field "constructor"']],
  [{ name: null }, ['error : missing required field "name"']],
  [{ name: 'x'.repeat(64) }, ['error .name: the length must be at most 63']],
  [{ name: 1 }, ['error .name: expected a string, found an integer (put the value in quotes)']],
  [
    { match: { resources: { kinds: 'Pod' } } },
    ['error .match.resources.kinds: expected a list, found a string (write it as a list item)'],
  ],
  [{ match: { any: [], all: [] } }, ['error .match: any and all cannot be used together']],
  [{ context: [{ name: 'a' }] }, [expect.stringContaining('exactly one of variable, configMap')]],
  [
    { validate: { failureAction: 'enforce' } },
    ['error .validate.failureAction: unsupported value "enforce" (did you mean "Enforce"?)'],
  ],
  [{ preconditions: 'x' }, ['error .preconditions: expected a map or a list, found a string']],
  [{ preconditions: { al: [] } }, ['error .preconditions.al: unknown field "al" (did you mean "all"?)']],
  [{ preconditions: { all: [{ note: 1 }] } }, ['warning .preconditions.all[0].note: unknown field "note"']],
  [
    { validate: { foreach: [{ foreach: [{ list: 1 }] }] } },
    [expect.stringMatching(/^error .*foreach\[0\].foreach\[0\].list/)],
  ],
  [
    { verifyImages: [{ attestors: [{ entries: [{ attestor: { entries: [{ kees: {} }] } }] }] }] },
    [expect.stringMatching(/^error .*"kees"/)],
  ],
])('a rule with %j', (rule, expected) => expect(check(policy(rule))).toEqual(expected));

test('checks the kind, version and name, and not the status', () => {
  expect(check({ ...policy(), apiVersion: 'kyverno.io/v3' })).toEqual([
    'error apiVersion: ClusterPolicy is not in kyverno.io/v3 (use kyverno.io/v1)',
  ]);
  expect(check({ ...policy(), kind: 'ClusterPolcy' })[0]).toContain('did you mean "ClusterPolicy"?');
  expect(check({ ...policy(), metadata: {} })).toEqual(['error metadata: missing required field "name"']);
  expect(check({ ...policy(), status: { old: true } })).toEqual([]);
});

test('dropNulls leaves free-form values alone', () => {
  const clean = policy({ validate: { pattern: { a: null } }, preconditions: { all: [] } });
  expect(dropNulls(clean)).toBe(clean);
  expect(
    dropNulls(policy({ validate: { pattern: { a: null }, deny: null }, preconditions: { all: [], any: null } })),
  ).toEqual(clean);
});
