import { describe, expect, test } from 'vitest';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { compileOrRefuse } from '../../src/offline/compile-or-refuse.ts';
import { manifestOf, readManifests } from '../../src/offline/input/manifests.ts';
import { misspeltKinds } from '../../src/offline/input/misspelt-kinds.ts';
import { resourceSubject } from '../../src/offline/input/subject.ts';
import { judge } from '../../src/offline/judge.ts';
import { Inventory } from '../../src/offline/lookups/inventory.ts';
import { offlinePorts } from '../../src/offline/lookups/ports.ts';
import { on, policy as celPolicy } from '../cel-kinds/harness.ts';
import { noLatest, pod, policy, toText } from '../cli/workspace.ts';

const compiled = (value, options) => compileOrRefuse([{ value }], { discovery: builtinDiscovery(), ...options });
const about = (kind) => policy('p', { validate: { deny: {} } }, { kinds: [kind] });
const validating = (expression, resources = 'pods') =>
  celPolicy('ValidatingPolicy', { matchConstraints: on(resources), validations: [{ expression }] });

describe('a misspelt kind', () => {
  test.each([
    ['Pods', 'Pod'],
    ['pod', 'Pod'],
    ['Pdo', 'Pod'],
    ['apps/v1/Deployments', 'Deployment'],
    ['Deployement', 'Deployment'],
    ['Configmap', 'ConfigMap'],
    ['Ingres', 'Ingress'],
    ['NetworkPolicies', 'NetworkPolicy'],
  ])('%s in a rule is refused', (kind, meant) => {
    expect(() => compiled(about(kind))).toThrow(new RegExp(`kinds\\[0\\]: unknown kind.*did you mean "${meant}"`));
  });

  test.each(['pod', 'Pods'])('the resource %s is refused', (name) => {
    expect(() => compiled(validating('true', name))).toThrow('did you mean "pods"');
  });

  test.each([
    'Route',
    'Rule',
    'Pool',
    'CronTab',
    'Release',
    'PodSecurityPolicy',
    'ResourceClass',
    'PodGroup',
    'a.example/v1/Pods',
  ])('%s is a custom, removed or newer kind', (kind) => expect(compiled(about(kind)).policies).toHaveLength(1));

  test('a kind among the manifests is no misspelling', () => {
    const { discovery } = new Inventory([manifestOf({ apiVersion: 'a.example/v1', kind: 'Secrets' })]);
    expect(compiled(about('Secrets'), { discovery }).policies).toHaveLength(1);
  });

  test.each([
    ['apps/v1', 'DEPLOYMENT', ['error']],
    ['v1', 'Servcie', ['error']],
    ['resource.k8s.io/v1alpha2', 'ResourceClass', ['warning']],
    ['a.example/v1', 'Pods', []],
  ])('a manifest of %s %s', (apiVersion, kind, severities) => {
    expect(misspeltKinds([manifestOf({ apiVersion, kind })]).map(({ severity }) => severity)).toEqual(severities);
  });
});

test('a policy with no rules is refused', () => {
  expect(() => compiled({ ...about('Pod'), spec: { validationFailureAction: 'Enforce' } })).toThrow('has no rules');
});

describe('a repeated key', () => {
  const read = (text) => readManifests([{ file: 'p.yaml', text }]);
  const text = toText(policy('p', noLatest()));

  test.each([
    `${text}    validate:\n      deny: {}\n`,
    JSON.stringify(policy('p', noLatest())).replace('"validate":', '"validate":{"deny":{}},$&'),
  ])('is refused in a policy: %#', (written) => {
    expect(() => read(written)).toThrow(/^p.yaml:\d+:\d+: error: "validate" is given twice, so the one on line \d+/);
  });

  test('is overridden in a manifest', () => {
    expect(read(`${toText(pod('a', 'a:1'))}spec: {}\n`)[0].value.spec).toEqual({});
  });
});

describe('a request for a file', () => {
  const verdict = async (value, { namespace, manifests = [] } = {}) => {
    const ports = offlinePorts(new Inventory(manifests.map(manifestOf), namespace));
    const subject = resourceSubject({ value: pod('a', 'a:latest') }, ports.discovery(), namespace);
    return (await judge({ set: compiled(value, { namespace }), ports }, subject)).results.map(
      ({ outcome }) => outcome.status,
    );
  };

  test.each([
    "namespaceObject.metadata.name == 'default'",
    "namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == 'default'",
    "request.userInfo.username == '' && !('admins' in request.userInfo.groups)",
  ])('%s', async (expression) => {
    expect(await verdict(validating(expression))).toEqual(['pass']);
    const manifests = [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default' } }];
    expect(await verdict(validating(expression), { manifests })).toEqual(['pass']);
  });

  test('is in the given namespace, and so is a Policy that names none', async () => {
    const rule = policy('p', noLatest(), { namespaces: ['shop'] });
    expect(await verdict(rule)).toEqual([]);
    expect(await verdict(rule, { namespace: 'shop' })).toEqual(['fail']);
    expect(await verdict({ ...policy('p', noLatest()), kind: 'Policy' }, { namespace: 'shop' })).toEqual(['fail']);
  });
});
