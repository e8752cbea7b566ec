import { expect, test } from 'vitest';
import { classic, convert, engineOf, pod } from './harness.ts';

const denyIf = (key, operator, value) => ({
  deny: { conditions: { all: [{ key: `{{ ${key} }}`, operator, value }] } },
});
const enforced = (validate, kind = 'Pod') => ({
  ...classic({ validate: { failureAction: 'Enforce', allowExistingViolations: false, ...validate } }, {}, [kind]),
  metadata: { name: 'example', annotations: { 'pod-policies.kyverno.io/autogen-controllers': 'none' } },
});
const app = (fields) => pod({ containers: [{ name: 'app', image: 'a', ...fields }] });

/** Gives the original's verdicts, after checking that the conversion admits the same resources. */
function verdictsOf(policy, resources, options) {
  const [before, after] = [[policy], convert(policy, options)].map((documents) =>
    resources.map((resource) => engineOf(documents).verdict(resource)),
  );
  expect(after.map((verdict) => verdict === 'ok')).toEqual(before.map((verdict) => verdict === 'ok'));
  return before;
}

test.each([
  ['[name, args][] | length(@)', 'GreaterThan', 2, ['ok', 'ok']],
  ['[name, args][][] | length(@)', 'GreaterThan', 2, ['ok', 'fail']],
  ['[name, args][][]', 'AnyIn', ['y'], ['ok', 'fail']],
  ['[command, args][] | length(@)', 'GreaterThan', 1, ['ok', 'ok']],
  ['[command, args][][]', 'AnyIn', ['y'], ['ok', 'fail']],
  ['[name, args][] | contains(@, `"y"`)', 'Equals', true, ['ok', 'ok']],
])('a flatten takes away one level in containers[].%s', (path, operator, value, verdicts) => {
  const policy = enforced(denyIf(`request.object.spec.containers[].${path}`, operator, value));
  expect(verdictsOf(policy, [app(), app({ args: ['x', 'y'] })])).toEqual(verdicts);
});

test.each([
  ['sum', ['error', 'ok', 'fail']],
  ['max', ['ok', 'ok', 'fail']],
])('%s() of an empty list keeps its result', (name, verdicts) => {
  const policy = enforced(denyIf(`${name}(request.object.spec.containers[].ports[].containerPort)`, 'GreaterThan', 99));
  const pods = [[], [{ containerPort: 80 }], [{ containerPort: 443 }]].map((ports) => app({ ports }));
  expect(verdictsOf(policy, pods)).toEqual(verdicts);
});

const widget = (spec) => ({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'w' }, spec });
const onWidgets = { resources: [widget({})] };

test.each([
  ["to_upper(request.object.spec.a) == 'X' && request.object.spec.b == `true`", 'y', 5],
  ["regex_match('^x', request.object.spec.a)", 'y', true],
  ['add(request.object.spec.a, `1`) > `9`', 5, '5'],
  ['sum(request.object.spec.a) > `9`', [5], [1, '5']],
])('a value of the wrong type is not admitted by %s', (query, good, bad) => {
  const policy = enforced(denyIf(query, 'Equals', true), 'example.com/v1/Widget');
  expect(verdictsOf(policy, [widget({ a: good }), widget({ a: bad })], onWidgets)).toEqual(['ok', 'error']);
});

test('a function that refuses its argument in the precondition of a loop is not passed over', () => {
  const preconditions = { all: [{ key: '{{ to_upper(element.workingDir) }}', operator: 'Equals', value: '/ROOT' }] };
  const policy = enforced({ foreach: [{ list: 'request.object.spec.containers', preconditions, deny: {} }] });
  const pods = [app({ workingDir: '/srv' }), app({ workingDir: '/root' }), app()];
  expect(verdictsOf(policy, pods)).toEqual(['ok', 'fail', 'error']);
});

test('a function to the left of a flatten may lack its argument', () => {
  const policy = enforced(denyIf("split(request.object.spec.hostname, '-')[]", 'AnyIn', ['db']));
  expect(verdictsOf(policy, [pod(), pod({ hostname: 'db-1' })])).toEqual(['ok', 'fail']);
});
