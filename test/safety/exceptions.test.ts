import { expect, test } from 'vitest';
import { planNative } from '../../src/controllers/native-policies/plan.ts';
import { translateToNative } from '../../src/convert/native/translate.ts';
import { parseSettings } from '../../src/controllers/settings/settings.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import * as cel from '../cel-kinds/harness.ts';
import { compiled, PODS, pod, policy, run, statuses } from '../classic/harness.ts';

const exception = (policyName, spec = {}) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: 'e', namespace: 'thyra' },
  spec: { exceptions: [{ policyName, ruleNames: ['check'] }], match: PODS, ...spec },
});

test.each([
  ['p', 'skip'],
  ['other', 'fail'],
])('an exception to the policy %s leaves p with a %s', async (name, status) => {
  const classic = policy({ validate: { deny: {} } }, {}, { name: 'p' });
  expect(statuses(run([classic, exception(name)], pod()))).toEqual([status]);

  const kind = 'ValidatingPolicy';
  const documents = [
    cel.policy(kind, { validations: [{ expression: 'false' }] }),
    cel.exception(kind, { policyRefs: [{ kind, name }] }),
  ];
  expect((await cel.run(documents, cel.configMap())).statuses).toEqual([status]);
});

const HPA = 'HorizontalPodAutoscaler';
const on = (kind, more = {}) => ({ any: [{ resources: { kinds: [kind] }, ...more }] });

test.each([
  [
    'a condition',
    { match: on(HPA), conditions: { all: [{ key: '{{ request.name }}', operator: 'Equals', value: 'a' }] } },
  ],
  ['a user', { match: on(HPA, { subjects: [{ kind: 'User', name: 'root' }] }), background: false }],
  ['a version', { match: on(`autoscaling/v1/${HPA}`) }],
])('in native form, an exception that depends on %s does not exempt the whole kind', async (_, spec) => {
  const rule = {
    match: on(HPA),
    validate: { failureAction: 'Enforce', cel: { expressions: [{ expression: 'false' }] } },
  };
  const source = policy(rule, {}, { annotations: { 'thyra.io/generate-native': 'true' } });
  const exclusionsOf = async (given) => {
    const { policies, exceptions } = compiled([source, exception('sample', given)]);
    const world = { discovery: builtinDiscovery(), settings: parseSettings({}, 'thyra'), manager: 'thyra' };
    const { objects, refusal } = await planNative({ policy: policies[0], exceptions, ...world }, translateToNative);
    expect(refusal).toBeUndefined();
    return objects.flatMap((object) => object.spec.matchConstraints?.excludeResourceRules ?? []);
  };
  expect(await exclusionsOf({ match: on(HPA) })).not.toEqual([]);
  expect(await exclusionsOf(spec)).toEqual([]);
});

test.each([
  ['kyverno.io/v2', { exceptions: [{ policyName: 'sample', ruleNames: ['*'] }], match: PODS }],
  ['policies.kyverno.io/v1', { policyRefs: [{ kind: 'ValidatingPolicy', name: 'p' }] }],
])('an exception of %s stops counting when its ttl runs out, though it is still stored', (apiVersion, spec) => {
  const creationTimestamp = '2030-01-01T00:00:00Z';
  const guard = spec.policyRefs
    ? cel.policy('ValidatingPolicy', { matchConstraints: cel.on('pods'), validations: [{ expression: 'false' }] })
    : policy({ validate: { deny: {} } });
  const statusAt = (ttl, time) => {
    const metadata = { name: 'e', creationTimestamp, labels: { 'cleanup.kyverno.io/ttl': ttl } };
    const ports = { now: () => Date.parse(time) };
    return statuses(run([guard, { apiVersion, kind: 'PolicyException', metadata, spec }], pod(), { ports }));
  };
  expect(statusAt('1h', '2030-01-01T00:59:00Z')).toEqual(['skip']);
  expect(statusAt('1h', '2030-01-01T01:01:00Z')).toEqual(['fail']);
  expect(statusAt('2030-02-01', '2030-02-02T00:00:00Z')).toEqual(['fail']);
  expect(() => statusAt('soon', creationTimestamp)).toThrow('is not a ttl');
});
