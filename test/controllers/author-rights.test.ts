import { expect, test } from 'vitest';
import { rightsOf } from '../../src/controllers/authors/rights.ts';
import { load, on, policy } from '../cel-kinds/harness.ts';

const classic = (controllers?) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'Policy',
  metadata: {
    name: 'p',
    namespace: 'shop',
    annotations: controllers ? { 'pod-policies.kyverno.io/autogen-controllers': controllers } : {},
  },
  spec: {
    rules: [
      {
        name: 'r',
        match: { any: [{ resources: { kinds: ['Pod'] } }] },
        validate: { message: '{{ request.object.data }}', deny: {} },
      },
    ],
  },
});
const inCel = (controllers) =>
  policy('NamespacedValidatingPolicy', {
    matchConstraints: on('pods'),
    autogen: { podControllers: { controllers } },
    validations: [{ expression: "object.spec.hostname == 'a'" }],
  });

test.each([
  [classic(), ['Pod']],
  [classic('Deployment,ConfigMap'), ['Pod', 'ConfigMap']],
  [classic('example.test/v1/Deployment'), ['Pod', 'Deployment']],
  [inCel(['deployments', 'cronjobs', 'replicationcontrollers']), ['pods']],
  [inCel(['jobs', 'rollouts.v1alpha1.argoproj.io']), ['pods', 'rollouts']],
])(
  'an author must be able to read each kind that autogen adds, except a built-in controller (%#)',
  (written, names) => {
    const rights = load(written).policies.flatMap(({ rules }) => rules.flatMap(rightsOf));
    expect([...new Set(rights.map(({ kind, resource }) => kind ?? resource))]).toEqual(names);
  },
);

test.each([
  [{ message: '{{ request.name }}', deny: {} }, []],
  // The inner variable may give `a || request.object`.
  [{ message: '{{ request.name.{{ request.uid }} }}', deny: {} }, ['get']],
  [{ manifests: { attestors: [{ entries: [{ keyless: { issuer: 'a', subject: 'b' } }] }] } }, ['get']],
  [
    {
      manifests: {
        attestors: [{ entries: [{ keyless: { issuer: 'a', subject: 'b' } }] }],
        dryRun: { enable: true, namespace: 'shop' },
      },
    },
    ['create', 'get'],
  ],
])('an author needs these verbs on the kind that a rule matches (%#)', (validate, verbs) => {
  const rules = [{ name: 'r', match: { any: [{ resources: { kinds: ['ConfigMap'] } }] }, validate }];
  const rights = load({ ...classic(), spec: { rules } }).policies.flatMap((each) => each.rules.flatMap(rightsOf));
  expect(rights.map((right) => `${right.verbs} ${right.kind}`)).toEqual(verbs.map((verb) => `${verb} ConfigMap`));
});
