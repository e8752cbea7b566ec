import { describe, expect, test } from 'vitest';
import { meaningOf } from '../../src/convert/check/meaning.ts';
import { convertPolicy } from '../../src/convert/convert.ts';
import { classic, convert, deployment, engineOf, pod } from './harness.ts';
import { BUSY, eachContainer, hardened, merge, MUTATIONS } from './mutations.ts';

const typesOf = ([{ spec }]) => spec.mutations.map(({ patchType }) => patchType);
const reasonOf = (policy, options) => convertPolicy({ value: policy }, options).diagnostics[0].message;

describe.each(['cel', 'native'])('to %s', (to) => {
  test.each(MUTATIONS)('%s has the same effect', (_, types, rule) => {
    const policy = classic(rule);
    const converted = convert(policy, { to, check: false });
    expect(typesOf(converted)).toEqual(to === 'cel' ? types : ['JSONPatch']);
    const [before, after] = [engineOf([policy]), engineOf(converted)];
    expect(before.run(BUSY).patched).not.toEqual(BUSY);
    for (const resource of [
      BUSY,
      deployment(BUSY.spec),
      { ...deployment(BUSY.spec), apiVersion: 'v1', kind: 'ReplicationController' },
    ])
      expect(meaningOf(after.run(resource).patched)).toEqual(meaningOf(before.run(resource).patched));
  });

  test('rules that depend on each other stay in one policy, in order', () => {
    const preconditions = {
      all: [{ key: "{{ request.object.metadata.labels.tier || '' }}", operator: 'Equals', value: 'web' }],
    };
    const rules = [
      { name: 'z', ...merge({ metadata: { labels: { '+(tier)': 'web' } } }) },
      { name: 'a', preconditions, ...merge({ metadata: { annotations: { open: 'yes' } } }) },
    ];
    const converted = convert(classic(rules), { to });
    expect(converted.filter(({ kind }) => !kind.endsWith('Binding')).map(({ metadata }) => metadata.name)).toEqual([
      'example',
    ]);
    const annotationsOf = (labels) => engineOf(converted).run(pod({}, { labels })).patched.metadata.annotations;
    expect([annotationsOf({}), annotationsOf({ tier: 'db' })]).toEqual([{ open: 'yes' }, undefined]);
  });
});

test('a loop adds an item to another list for each element', () => {
  const volumes = [{ name: '{{ element.name }}-tmp', emptyDir: { medium: 'Memory' } }];
  const { patched } = engineOf(
    convert(classic(eachContainer('request.object.spec.containers', hardened, { volumes }))),
  ).run(BUSY);
  expect(patched.spec.volumes.map(({ name }) => name)).toEqual(['app-tmp', 'log-tmp', 'data', 'tmp']);
  expect(patched.spec.containers[1].securityContext).toEqual({ allowPrivilegeEscalation: false });
});

test('an exception to one of several mutate rules lifts only that rule', () => {
  const rules = ['a', 'b'].map((name) => ({ name, ...merge({ metadata: { labels: { [name]: 'x' } } }) }));
  const spec = {
    exceptions: [{ policyName: 'example', ruleNames: ['a'] }],
    match: { any: [{ resources: { names: ['web'] } }] },
  };
  const exceptions = [
    { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata: { name: 'allow', namespace: 'ops' }, spec },
  ];
  const { run } = engineOf(convert(classic(rules, {}, ['ConfigMap']), { exceptions }));
  const labelsOf = (name) =>
    run({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'a' } }).patched.metadata.labels;
  expect([labelsOf('web'), labelsOf('other')]).toEqual([{ b: 'x' }, { a: 'x', b: 'x' }]);
});

const withTargets = classic({
  mutate: {
    targets: ['Secret', 'ConfigMap'].map((kind) => ({ apiVersion: 'v1', kind, name: 'copy', namespace: 'ops' })),
    patchStrategicMerge: { metadata: { labels: '{{ merge(request.object.metadata.labels, `{"copied": "yes"}`) }}' } },
  },
});

test("each of several targets gets a policy, whose patch can read the trigger's data", () => {
  const getResource = ({ kind, name, namespace }) => ({ apiVersion: 'v1', kind, metadata: { name, namespace } });
  const { results } = engineOf(convert(withTargets)).run(pod({}, { labels: { team: 'a' } }), {}, { getResource });
  expect(results.map(({ outcome: { target } }) => [target.after.kind, target.after.metadata.labels])).toEqual([
    ['Secret', { team: 'a', copied: 'yes' }],
    ['ConfigMap', { team: 'a', copied: 'yes' }],
  ]);
});

test('nothing is written that the target Kyverno would ignore', () => {
  expect(reasonOf(withTargets, { kyvernoVersion: '1.18' })).toContain(
    'targetMatchConstraints.expression needs Kyverno 1.19',
  );
  expect(reasonOf(withTargets, { kyvernoVersion: '1.20' })).toContain(
    'without mutateExistingOnPolicyUpdate needs Thyra',
  );
  const onUpdate = { ...withTargets, spec: { ...withTargets.spec, mutateExistingOnPolicyUpdate: true } };
  expect(convert(onUpdate, { kyvernoVersion: '1.20', check: false })).toHaveLength(2);
  const policy = classic(merge({ spec: { hostname: 'a' } }));
  const resourcesOf = (options) =>
    convert(policy, { ...options, check: false })[0].spec.matchConstraints.resourceRules.flatMap(
      ({ resources }) => resources,
    );
  expect(resourcesOf({})).toEqual(['pods']);
  expect(resourcesOf({ kyvernoVersion: '1.20' })).toContain('replicationcontrollers');
});

test("a custom kind's plural is never guessed", () => {
  const policy = classic(merge({ metadata: { labels: { a: 'b' } } }), {}, ['example.com/v1/Goose']);
  const goose = { apiVersion: 'example.com/v1', kind: 'Goose', metadata: { name: 'a', namespace: 'b' } };
  const spec = { group: 'example.com', names: { kind: 'Goose', plural: 'geese' }, versions: [{ name: 'v1' }] };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'geese.example.com' },
    spec,
  };
  expect(reasonOf(policy)).toContain('the kind Goose, whose plural name is not known');
  expect(convert(policy, { resources: [crd] })[0].spec.matchConstraints.resourceRules[0].resources).toEqual(['geese']);
  const { run } = engineOf(convert(policy, { resources: [goose] }));
  const labelsOf = (kind) =>
    run({ ...goose, kind }, { resource: { group: 'example.com', version: 'v1', resource: 'any' } }).patched.metadata
      .labels;
  expect([labelsOf('Goose'), labelsOf('Duck')]).toEqual([{ a: 'b' }, undefined]);
});
