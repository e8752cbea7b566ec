import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { check, InputError } from '../../src/index.ts';
import { addLabel, denyIf, noLatest, pod, policy, toText, workspace } from '../cli/workspace.ts';

const pinned = policy('pinned', noLatest());
const bad = pod('bad', 'a:latest');

test('text and parsed objects give the verdicts of apply, with mutations and lookups', async () => {
  const lookup = policy('open', {
    context: [{ name: 'settings', configMap: { name: 'settings', namespace: 'shop' } }],
    ...denyIf('{{ settings.data.closed }}', 'Equals', '{{ request.object.metadata.labels.team }}'),
  });
  const policies = [lookup, policy('team', addLabel({ '+(team)': 'red' })), pinned];
  const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { closed: 'red' } };
  const manifests = [bad, pod('blue', 'a:1', { labels: { team: 'blue' } }), settings];
  const { stdout } = workspace({ 'p.yaml': policies, 'r.yaml': manifests }).run(
    'apply p.yaml -r r.yaml -n shop --output-format json',
  );
  const applied = JSON.parse(stdout).results.map(({ policy, result, message, resources: [{ namespace, name }] }) => {
    return { policy, status: result, message, resource: { namespace, name } };
  });
  expect(applied).toContainEqual(expect.objectContaining({ policy: 'open', status: 'fail' }));
  expect(applied).toContainEqual(expect.objectContaining({ policy: 'open', status: 'pass' }));
  const report = await check(policies, manifests, { namespace: 'shop' });
  expect(report).toMatchObject({ allowed: false, results: applied });
  expect(await check(toText(policies), `\uFEFF${toText(manifests)}`, { namespace: 'shop' })).toEqual(report);
});

test('the plural of a custom kind comes from its CRD', async () => {
  const names = { kind: 'Cactus', plural: 'cacti' };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'cacti.example.test' },
    spec: {
      group: 'example.test',
      names,
      scope: 'Namespaced',
      versions: [{ name: 'v1', served: true, storage: true }],
    },
  };
  const resourceRules = [
    { apiGroups: ['example.test'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['cacti'] },
  ];
  const closed = {
    apiVersion: 'policies.kyverno.io/v1',
    kind: 'ValidatingPolicy',
    metadata: { name: 'closed' },
    spec: { validationActions: ['Deny'], matchConstraints: { resourceRules }, validations: [{ expression: 'false' }] },
  };
  const cactus = { apiVersion: 'example.test/v1', kind: 'Cactus', metadata: { name: 'a' } };
  expect((await check([closed, crd], cactus)).allowed).toBe(false);
});

test('a failure in Audit is a result, and denies nothing', async () => {
  expect(await check(policy('pinned', noLatest('Audit')), bad)).toMatchObject({
    allowed: true,
    results: [{ status: 'fail', denies: false, violations: [{ found: 'a:latest' }] }],
  });
});

test('an exception counts among the policies, and not among the manifests', async () => {
  const exception = {
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'all' },
    spec: {
      exceptions: [{ policyName: 'pinned', ruleNames: ['check'] }],
      match: { any: [{ resources: { kinds: ['Pod'] } }] },
    },
  };
  expect((await check([pinned, exception], bad)).allowed).toBe(true);
  expect((await check(pinned, [bad, exception])).allowed).toBe(false);
});

test.each([
  ['broken YAML', pinned, 'kind: Pod\n  name: a', 'manifests:2'],
  ['an invalid policy', policy('p', denyIf('a', 'Unlike', 'b')), bad, 'Unlike'],
  ['a rule that misspells a kind', policy('p', noLatest(), { kinds: ['Pods'] }), bad, 'Pods'],
  ['a manifest that misspells its kind', pinned, { ...bad, kind: 'POD' }, 'POD'],
  ['a manifest with no kind', pinned, [bad, { apiVersion: 'v1' }], 'manifests[1]'],
  ['arguments in the wrong order', bad, pinned, 'no policies'],
  ['no manifests', pinned, undefined, 'no manifests'],
])('%s is refused', async (_, policies, manifests, cause) => {
  const error = await check(policies, manifests).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(cause);
});

test('the manual shows the example that the package check compiles and runs', () => {
  expect(readFileSync('docs/library.md', 'utf8')).toContain(readFileSync('examples/check.ts', 'utf8'));
});

test('a violation can be cloned, also where it shows a wide map that was mutated', async () => {
  const labels = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`key-${at}`, 'value']));
  const unlabelled = policy('unlabelled', { validate: { pattern: { metadata: { 'X(labels)': null } } } });
  const report = await check([policy('team', addLabel({ team: 'red' })), unlabelled], [pod('wide', 'a:1', { labels })]);
  expect(structuredClone(report).results.at(-1).violations).toMatchObject([{ found: { ...labels, team: 'red' } }]);
});
