import { describe, expect, test } from 'vitest';
import { crdResources } from '../../src/kube/crd.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import { findMistakes, lint } from '../../src/lint/lint.ts';
import { findMistakesWithPorts } from '../../src/lint/with-ports.ts';
import { locateDiagnostic } from '../../src/policy/position.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import { cel, classic } from './policies.ts';

/** Each finding as its code and the text that it underlines. */
async function found(...values) {
  const documents = values.map((value) => ({ value, origin: { file: 'p.yaml', text: formatYaml(value), index: 0 } }));
  expect(lint(documents).filter(({ code }) => code === 'schema')).toEqual([]);
  const described = findMistakes(documents).map(async (diagnostic) => {
    const { lineText, column, length } = await locateDiagnostic(diagnostic);
    return `${diagnostic.code} ${lineText.slice(column - 1, column - 1 + length)}`;
  });
  return (await Promise.all(described)).join('; ');
}

const kinds = (list, more = '') => `match: {any: [{resources: {kinds: [${list}]${more}}}]}\nvalidate: {deny: {}}`;
const pattern = (text) => `validate: {pattern: ${text}}`;
const merge = (text) => `mutate: {patchStrategicMerge: ${text}}`;
const patch = (text) => `mutate: {patchesJson6902: "[${text}]"}`;
const message = (text) => `validate: {deny: {}, message: "${text}"}`;

describe('classic policies', () => {
  test.each([
    [kinds('Pods'), 'unknown-kind Pods'],
    [kinds('Deploymnet'), 'unknown-kind Deploymnet'],
    [kinds('Pod/exce'), 'unknown-kind Pod/exce'],
    [kinds('batch/v1/Deployment'), 'unknown-kind batch/v1/Deployment'],
    [kinds('Route'), 'missing-schema Route'],
    [kinds('apps/v1/Deployment, Deployment/scale, "*Set"'), ''],
    [pattern('{spec: {containers: [{=(imag): a}]}}'), 'unknown-field "=(imag)"'],
    [pattern('{spec: {containers: {image: a}}}'), 'wrong-type containers'],
    [pattern('{metadata: {labels: {on-call: true}}}'), 'wrong-type true'],
    [pattern('{spec: {restartPolicy: Never | OnFailur}}'), 'unknown-value Never | OnFailur'],
    [pattern('{spec: {hostPID: "false", securityContext: "*", containers: [{args: "!-x"}]}}'), ''],
    [pattern('{spec: {+(hostPID): false}}'), 'misplaced-anchor +(hostPID)'],
    [pattern('{metadata: {labels: {x(team): a}}}'), 'misplaced-anchor x(team)'],
    [pattern('{spec: {containers: [{(image): a}]}}'), 'misplaced-anchor (image)'],
    [pattern('{spec: {X(hostPID): true}}'), 'misplaced-anchor X(hostPID)'],
    ['validate: {foreach: [{list: request.object.spec.contaners, deny: {}}]}', 'unknown-field contaners'],
    [
      'validate: {foreach: [{list: "request.object.spec.[containers, initContainers][]", pattern: {imag: a}}]}',
      'unknown-field imag',
    ],
    ['validate: {message: "{{ element.name }}", foreach: [{list: request.object.spec.containers, deny: {}}]}', ''],
    [message('{{ element.name }}'), 'undefined-variable element'],
    [message('{{ request.object.spec.containers.image }}'), 'wrong-type image'],
    [message("{{ request.object.spec.containers[?nam == 'a'] }}"), 'unknown-field nam'],
    [message("{{ request.object.spec.hostPID == 'true' }}"), "wrong-type 'true'"],
    [message('{{ request.object.spec.containers[{{ request.nam }}].imag }}'), 'unknown-field nam; unknown-field imag'],
    [message('{{ images.containers.*.registy }} \\\\{{ escaped }}'), 'unknown-field registy'],
    [
      `context: [{name: all, apiCall: {urlPath: "/api/v1/namespaces/{{ request.namespace }}/services", jmesPath: "items[].spec"}}]\n${message('{{ all[0].typ }}')}`,
      'unknown-field typ',
    ],
    [merge('{spec: {containers: [{image: "*:latest", imagePullPolicy: Always}]}}'), 'forgotten-anchor image'],
    [merge('{spec: {containers: [{name: "*", imagePullPolicy: Always}]}}'), 'forgotten-anchor "*"'],
    [merge('{spec: {containers: [{(image): "*:latest", imagePullPolicy: Always}]}}'), ''],
    [merge('{spec: {tolerations: [{(key): a, effect: NoSchedule}]}}'), 'misplaced-anchor (key)'],
    [
      merge('{metadata: {labels: {a: "{{ request.object.metadata.labels.a }}-x"}}}'),
      'not-idempotent "{{ request.object.metadata.labels.a }}-x"',
    ],
    [merge(`{metadata: {labels: {a: "{{ to_lower('{{ @ }}') }}"}}}`), ''],
    [merge('{metadata: {labels: {a: "{{ @ }}{{ request.name }}"}}}'), 'not-idempotent "{{ @ }}{{ request.name }}"'],
    ['preconditions: {all: [{key: "{{ request.name }}", operator: Equals, value: 9007199254740993}]}', ''],
    [patch('{op: replace, path: /spec/containers/0/imag, value: a}'), 'unknown-field imag'],
    [patch('{op: add, path: /spec/tolerations, value: {key: a}}'), 'wrong-type /spec/tolerations'],
    [patch('{op: remove, path: /spec/volumes/0}'), 'not-idempotent /spec/volumes/0'],
    ['generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: b, data: {dta: {}}}', 'unknown-field dta'],
    [
      'mutate: {targets: [{apiVersion: v1, kind: Secret}], patchStrategicMerge: {type: "{{ target.typ }}"}}',
      'unknown-field typ',
    ],
    [kinds('Node', ', namespaces: [a]'), 'never-matches namespaces'],
    [
      kinds('Pod', ', selector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: NotIn, values: [b]}]}'),
      'never-matches selector',
    ],
    ['match: {all: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Service]}}]}', 'never-matches all'],
    ['exclude: {any: [{resources: {kinds: [Pod, Service]}}]}', 'never-matches exclude'],
    ['exclude: {any: [{resources: {kinds: [Pod], namespaces: [a]}}]}', ''],
    [
      'preconditions: {all: [{key: "{{ request.operation }}", operator: Equals, value: create}]}',
      'never-matches create',
    ],
    ['validate: {cel: {expressions: [{expression: "!has(object.spec.hostPid)"}]}}', 'unknown-field hostPid'],
  ])('%s', async (rule, expected) => expect(await found(classic(rule))).toBe(expected));
});

describe('CEL policies', () => {
  const variables = [{ name: 'all', expression: 'object.spec.containers + object.spec.?initContainers.orValue([])' }];

  test.each([
    ["variables.all.all(c, c.imag != '')", 'unknown-field imag'],
    ['variables.all.map(c, c.securityContext).exists(s, s.?privilegd.orValue(false))', 'unknown-field privilegd'],
    ["object.spec.containers.image == 'a'", 'wrong-type image'],
    ["object.spec.hostPID != 'true'", "wrong-type 'true'"],
    ["object.spec.restartPolicy in ['Never', 'always']", "unknown-value 'always'"],
    ["'lables' in namespaceObject.metadata", "unknown-field 'lables'"],
    ["object.metadata.labels.all(k, k != 'a') && object.metadata.labels.any == object.metadata.__namespace__", ''],
  ])('%s', async (expression, expected) => {
    expect(await found(cel('ValidatingPolicy', { variables, validations: [{ expression }] }))).toBe(expected);
  });

  test.each([
    [{ resources: ['Pod'] }, 'unknown-kind Pod'],
    [{ resources: ['deployments'] }, 'unknown-kind deployments'],
    [{ apiGroups: ['', 'apps'], resources: ['pods', 'deployments'] }, ''],
    [{ operations: ['create'] }, 'never-matches create'],
    [{ apiGroups: ['*'], resources: ['*'] }, 'cluster-lockout "*"'],
  ])('matching %j', async (rule, expected) => {
    const spec = { validations: [{ expression: 'true' }] };
    expect(await found(cel('ValidatingPolicy', spec, rule))).toBe(expected);
  });

  test('a policy that only audits, or has no autogen, is spared what follows from those', async () => {
    const validations = [{ expression: 'object.?spec.hasValue()' }];
    const everything = { apiGroups: ['*'], resources: ['*'] };
    const autogen = { podControllers: { controllers: [] } };
    expect(await found(cel('ValidatingPolicy', { validations, validationActions: ['Audit'] }, everything))).toBe('');
    expect(await found(cel('ValidatingPolicy', { validations, autogen }))).toBe('');
  });

  test('a group among the versions is told apart', () => {
    const rule = { apiVersions: ['apps/v1'], resources: ['deployments'] };
    const [{ fix }] = lint([{ value: cel('ValidatingPolicy', { validations: [{ expression: 'true' }] }, rule) }]);
    expect(fix).toBe('put apps in apiGroups and v1 in apiVersions');
  });

  test.each([
    ['cel', 'unknown-field nme'],
    ['none', ''],
  ])('a template with interpolate: %s', async (interpolate, expected) => {
    const value = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: for-(( object.metadata.nme ))\n';
    expect(await found(cel('GeneratingPolicy', { generate: [{ template: { interpolate, value } }] }))).toBe(expected);
  });

  test.each([
    ['applyConfiguration', 'Object{spec: Object.spec{hostPid: true}}', 'unknown-field hostPid'],
    ['applyConfiguration', 'Object{spec: Object.spc{hostPID: true}}', 'unknown-field spc'],
    ['jsonPatch', "[JSONPatch{op: 'remove', path: '/spec/hostPid'}]", 'unknown-field hostPid'],
    [
      'jsonPatch',
      "[JSONPatch{op: 'remove', path: '/spec/volumes/0'}]",
      expect.stringContaining('not-idempotent JSONPatch'),
    ],
  ])('%s %s', async (field, expression, expected) => {
    const mutations = [
      { patchType: field === 'jsonPatch' ? 'JSONPatch' : 'ApplyConfiguration', [field]: { expression } },
    ];
    expect(await found(cel('MutatingPolicy', { mutations }))).toEqual(expected);
  });
});

test('mutations conflict across policies and languages, unless one yields', async () => {
  const applyConfiguration = { expression: "Object{spec: Object.spec{priorityClassName: 'high'}}" };
  const high = cel('MutatingPolicy', { mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration }] });
  const low = classic(merge('{spec: {priorityClassName: low}}'));
  expect(await found(high, low)).toBe('conflicting-mutation low');
  expect(await found(high, classic(merge('{spec: {+(priorityClassName): low}}')))).toBe('');
  expect(findMistakes([{ value: low }], { installed: [{ value: high }] })[0].message).toContain(
    'MutatingPolicy p sets',
  );
});

test('a CRD gives the schema of a custom kind', async () => {
  const properties = { spec: { type: 'object', properties: { size: { type: 'integer' } } } };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    spec: {
      group: 'example.com',
      names: { kind: 'Widget' },
      versions: [{ name: 'v1', schema: { openAPIV3Schema: { type: 'object', properties } } }],
    },
  };
  const policy = classic(`match: {resources: {kinds: [Widget]}}\n${pattern('{spec: {sise: 1}}')}`);
  expect(await found(policy)).toBe('missing-schema Widget');
  expect(await found(policy, crd)).toBe('unknown-field sise');
  const ports = {
    discovery: () => new Discovery(crdResources(crd)),
    customSchema: async () => ({ type: 'object', properties }),
  };
  expect(await findMistakesWithPorts({ value: policy }, ports, [])).toMatchObject([{ fix: 'did you mean "size"?' }]);
});

test('an annotation silences a mistake, and never a policy that does not load', () => {
  const codes = (rule) => {
    const metadata = { name: 'p', annotations: { 'thyra.io/lint-ignore': 'schema, unknown-kind' } };
    return lint([{ value: { ...classic(rule), metadata } }]).map(({ code }) => code);
  };
  expect(codes(kinds('Pods'))).toEqual([]);
  expect(codes('validate: {patern: {}}')).toEqual(['schema']);
});

test.each([[kinds(Array(5000).fill('Pods').join())], [message('{{ a }}'.repeat(20_000))]])(
  'a policy past limit %# is not searched, and the finding says so',
  async (rule) => {
    expect(await found(classic(rule))).toBe('too-large spec');
  },
);

describe('list patterns', () => {
  const inContainer = (text) => classic(pattern(`{spec: {containers: [{securityContext: {capabilities: ${text}}}]}}`));

  test.each([
    [inContainer('{drop: [ALL]}'), 'empty list', 'AnyNotIn'],
    [inContainer('{drop: ALL}'), 'empty list', 'AnyNotIn'],
    [classic(pattern('{spec: {imagePullSecrets: [{name: "?*"}]}}')), 'empty list', '^(imagePullSecrets)'],
    [inContainer('{=(add): [CHOWN, KILL]}'), 'only the first', '"CHOWN | KILL"'],
    [inContainer('{=(add): ["!CHOWN", "!KILL"]}'), 'only the first', '"!CHOWN & !KILL"'],
    [classic(pattern('{spec: {containers: [{name: a}, {name: b}]}}')), 'only the first', '^(containers)'],
  ])('a habit that defeats the rule is a warning: %#', (value, cause, form) => {
    const wanted = { severity: 'warning', message: expect.stringContaining(cause), fix: expect.stringContaining(form) };
    expect(lint([{ value }]).filter(({ code }) => code === 'list-pattern')).toMatchObject([wanted]);
  });

  test.each([
    inContainer('{=(add): [CHOWN]}'),
    inContainer('{drop: ["!NET_RAW"]}'),
    classic(pattern('{spec: {containers: [{image: "a:*"}]}}')),
    classic(pattern('{spec: {^(tolerations): [{key: a}, {key: b}]}}')),
  ])('a pattern that restricts items is not: %#', async (value) => {
    expect(await found(value)).toBe('');
  });
});

describe('what an exception names', () => {
  const target = classic(pattern('{spec: {hostPID: false}}'), 'no-host-pid');
  const exception = (...exceptions) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'PolicyException',
    metadata: { name: 'e', namespace: 'ops' },
    spec: { exceptions, match: { any: [{ resources: { kinds: ['Pod'] } }] } },
  });
  const lifting = (policyName, ...ruleNames) => ({ policyName, ruleNames });
  const celException = (kind, name) => ({
    ...exception(),
    apiVersion: 'policies.kyverno.io/v1',
    spec: { policyRefs: [{ kind, name }] },
  });
  const validating = cel('ValidatingPolicy', { validations: [{ expression: 'true' }] });

  test.each([
    [[target, exception(lifting('no-host-pid', 'r0', 'autogen-r0', 'r*'))], []],
    [[target, exception(lifting('no-host-pid', 'r1'))], ['error']],
    [[target, exception(lifting('no-hots-pid', 'r0'))], ['error']],
    [[target, exception(lifting('kept-elsewhere', 'r0'))], ['warning']],
    [[exception(lifting('no-host-pid', 'r0'))], []],
    [[exception(lifting('no-host-pid', 'r0'), lifting('no-hst-pid', 'r0'))], ['error']],
    [[validating, celException('ValidatingPolicy', 'p')], []],
    [[validating, celException('MutatingPolicy', 'p')], ['error']],
  ])('case %# gives %j', (values, severities) => {
    const diagnostics = lint(values.map((value) => ({ value })));
    expect(diagnostics.map(({ code, severity }) => `${code} ${severity}`)).toEqual(
      severities.map((each) => `unknown-policy ${each}`),
    );
  });
});

test('a policy with no rules, such as a Kustomize patch, is an error', () => {
  const patch = { ...classic('[]'), spec: { validationFailureAction: 'Enforce' } };
  expect(lint([{ value: patch }])).toMatchObject([{ severity: 'error', fix: expect.stringContaining('Kustomize') }]);
});
