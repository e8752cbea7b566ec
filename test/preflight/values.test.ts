import { expect, test } from 'vitest';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { carryValues } from '../../src/preflight/values/carry.ts';

const carry = (given, kyverno = {}) => carryValues({ namespace: 'kyverno', ...kyverno }, given);
const POD = { group: '', version: 'v1', kind: 'Pod' };

test("Kyverno's defaults are carried where Thyra's differ", () => {
  expect(carry({}).values).toEqual({
    handover: { enabled: true },
    rbac: { tenantPolicies: true },
    exceptionNamespaces: [],
    extraArgs: ['--omit-events=PolicyApplied,PolicySkipped'],
    settings: {},
  });
});

test('the rights of three controllers join, and those of cleanup stay apart', () => {
  const having = (resource) => ({ rbac: { clusterRole: { extraResources: [{ resources: [resource] }] } } });
  const given = {
    admissionController: having('a'),
    backgroundController: having('b'),
    reportsController: having('c'),
    cleanupController: having('d'),
  };
  const { values, notCarried } = carry(given);
  expect(
    [values.rbac.extraRules, values.rbac.cleanupRules].map((rules) => rules.flatMap((rule) => rule.resources)),
  ).toEqual([['a', 'b', 'c'], ['d']]);
  expect(notCarried).toEqual([]);
});

test('filters are added to and taken from the defaults, and Thyra always bypasses its own namespace', () => {
  const config = {
    resourceFiltersIncludeNamespaces: ['cattle'],
    resourceFiltersExcludeNamespaces: ['kube-public', 'kyverno'],
    webhooks: { namespaceSelector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] } },
  };
  const { resourceFilters, webhooks } = carry({ config }).values.settings;
  const { filtersResource } = parseSettings({ resourceFilters }, 'kyverno');
  expect(
    ['cattle', 'kube-system', 'kyverno', 'kube-public'].map((namespace) => filtersResource(POD, '', namespace, 'p')),
  ).toEqual([true, true, true, false]);
  expect(webhooks.namespaceSelector.matchExpressions).toMatchObject([{ key: 'skip' }, { values: ['kyverno'] }]);
});

test('with no values, the running flags and ConfigMap say what to carry', () => {
  const flags = { enablePolicyException: 'true', exceptionNamespace: '*', imagePullSecrets: 'a,b' };
  const { values } = carry(undefined, { flags, settings: { excludeUsernames: 'velero' } });
  expect(values).toMatchObject({
    exceptionNamespaces: ['*'],
    registrySecrets: ['a', 'b'],
    settings: { excludeUsernames: 'velero', excludeGroups: '' },
  });
});

test('exceptions that are enabled with no namespace do not come to count everywhere', () => {
  expect(carry({ features: { policyExceptions: { enabled: true } } }).values.exceptionNamespaces).toEqual([]);
  expect(carry(undefined, { flags: { enablePolicyException: 'true' } }).values.exceptionNamespaces).toEqual([]);
});

test.each([
  ['values', { config: { resourceFilters: [] } }, {}],
  ['a ConfigMap', undefined, { settings: {} }],
])('%s with no filters keep kube-system under the policies', (_, given, kyverno) => {
  const { resourceFilters } = carry(given, kyverno).values.settings;
  const { filtersResource } = parseSettings(resourceFilters ? { resourceFilters } : {}, 'kyverno');
  expect(['kube-system', 'kyverno'].map((namespace) => filtersResource(POD, '', namespace, 'p'))).toEqual([
    false,
    true,
  ]);
});

test("the ports of Kyverno's other controllers are left free too", () => {
  const { values } = carry({
    admissionController: { hostNetwork: true },
    cleanupController: { hostNetwork: true, server: { port: 9444 }, metering: { port: 8001 } },
    reportsController: { server: { port: 9445 } },
  });
  expect(values.ports).toEqual({ webhook: 9445, metrics: 8002 });
});

test("on the nodes' network Thyra takes other ports than Kyverno, and says so", () => {
  const { values, notes } = carry({ admissionController: { hostNetwork: true, webhookServer: { port: 10_443 } } });
  expect(values.ports).toEqual({ webhook: 10_444, metrics: 8001 });
  expect(notes).toEqual([expect.stringContaining('10444')]);
});

test('each value that is not carried is listed, unless it is empty or asks for what Thyra does anyway', () => {
  const features = {
    protectManagedResources: { enabled: true },
    logging: { format: 'json' },
    dumpPatches: { enabled: true },
  };
  const { notCarried } = carry({ features, customLabels: {} });
  expect(notCarried.map(({ keys }) => keys)).toEqual([
    ['features.protectManagedResources.enabled'],
    ['features.dumpPatches.enabled'],
  ]);
});
