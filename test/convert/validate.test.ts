import { expect, test } from 'vitest';
import { convertWithExceptions } from '../../src/cli/migrate/plan.ts';
import { catalogOf } from '../../src/convert/catalog.ts';
import { compareRuns } from '../../src/convert/check/compare.ts';
import { convertPolicy } from '../../src/convert/convert.ts';
import { compile } from '../../src/engine/compile.ts';
import { classic, convert, deployment, engineOf, pod } from './harness.ts';

const noHostPid = {
  validate: { message: 'No host PID in {{ request.namespace }}.', pattern: { spec: { '=(hostPID)': false } } },
};
const enforced = { validationFailureAction: 'Enforce' };
const [clean, bad] = [pod(), pod({ hostPID: true })];
const exception = (spec) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: 'allow', namespace: 'ops' },
  spec: {
    exceptions: [{ policyName: 'example', ruleNames: ['check'] }],
    match: { any: [{ resources: { namespaces: ['shop'] } }] },
    ...spec,
  },
});

test('a pattern reads as optional chains over named variables, and annotations are kept', () => {
  const policy = classic({
    validate: {
      pattern: { spec: { containers: [{ image: '!*:latest', '=(securityContext)': { '=(privileged)': false } }] } },
    },
  });
  policy.metadata.annotations = { owner: 'platform' };
  const [{ kind, metadata, spec }] = convert(policy);
  expect([kind, metadata.annotations, spec.variables.map(({ name }) => name)]).toEqual([
    'ValidatingPolicy',
    { owner: 'platform' },
    ['pod'],
  ]);
  expect(spec.validations[0].expression).toContain('container.?securityContext.?privileged.orValue(false) == false');
  expect(spec.validations[0].expression).toContain("!container.image.endsWith(':latest')");
});

test.each(['cel', 'native'])('to %s: Pods, controllers, messages, deletions and existing violations', (to) => {
  const { verdict, run } = engineOf(convert(classic(noHostPid, enforced), { to }));
  expect([clean, bad, deployment({ hostPID: true })].map((each) => verdict(each))).toEqual(['ok', 'fail', 'fail']);
  expect(run(bad).results[0]).toMatchObject({ outcome: { message: 'No host PID in shop.' }, actions: { deny: true } });
  expect(verdict(bad, { operation: 'DELETE' })).toBe('ok');
  expect([bad, clean].map((oldObject) => verdict(bad, { operation: 'UPDATE', oldObject }))).toEqual(['ok', 'fail']);
});

test.each(['cel', 'native'])('to %s: an exception lifts only the rule and the resources that it lists', (to) => {
  const { verdict } = engineOf(convert(classic(noHostPid), { to, exceptions: [exception()] }));
  const elsewhere = pod({ hostPID: true }, { namespace: 'bank' });
  expect([bad, elsewhere, deployment({ hostPID: true })].map((each) => verdict(each))).toEqual(['ok', 'fail', 'fail']);
});

test('a Pod Security exception lifts one control for one image', () => {
  const exceptions = [exception({ podSecurity: [{ controlName: 'Privileged Containers', images: ['tools*'] }] })];
  const { verdict } = engineOf(
    convert(classic({ validate: { podSecurity: { level: 'baseline', version: 'latest' } } }), { exceptions }),
  );
  const privileged = (image, more) =>
    pod({ containers: [{ name: 'app', image, securityContext: { privileged: true } }], ...more });
  expect(
    [privileged('tools'), privileged('nginx'), privileged('tools', { hostPID: true })].map((each) => verdict(each)),
  ).toEqual(['ok', 'fail', 'fail']);
});

test('an action that depends on the namespace gives a policy for each action', () => {
  const { run } = engineOf(
    convert(classic(noHostPid, { validationFailureActionOverrides: [{ action: 'Enforce', namespaces: ['sh*'] }] })),
  );
  const denies = (namespace) =>
    run(pod({ hostPID: true }, { namespace })).results.find(({ outcome }) => outcome.status === 'fail').actions.deny;
  expect([denies('shop'), denies('bank')]).toEqual([true, false]);
});

test('a wildcard in a Role still covers the verb that a rule looks for', () => {
  const foreach = [
    {
      list: 'request.object.rules[]',
      deny: { conditions: { any: [{ key: '{{ element.verbs }}', operator: 'AnyIn', value: ['bind'] }] } },
    },
  ];
  const { verdict } = engineOf(convert(classic({ validate: { foreach } }, {}, ['Role'])));
  const role = (verb) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'Role',
    metadata: clean.metadata,
    rules: [{ verbs: [verb] }],
  });
  expect(verdict({ ...role(), rules: null })).toBe('ok');
  expect(['get', 'bind', '*'].map((verb) => verdict(role(verb)))).toEqual(['ok', 'fail', 'fail']);
});

test('a ConfigMap becomes a variable, which the API server cannot look up', () => {
  const policy = classic({
    context: [{ name: 'allowed', configMap: { name: 'classes', namespace: 'ops' } }],
    validate: {
      deny: {
        conditions: {
          all: [
            {
              key: "{{ request.object.spec.priorityClassName || '' }}",
              operator: 'AnyNotIn',
              value: '{{ allowed.data.names }}',
            },
          ],
        },
      },
    },
  });
  const ports = { getResource: () => ({ metadata: {}, data: { names: '["low", "batch"]' } }) };
  const { verdict } = engineOf(convert(policy));
  expect(['batch', 'high'].map((priorityClassName) => verdict(pod({ priorityClassName }), {}, ports))).toEqual([
    'ok',
    'fail',
  ]);
  expect(convertPolicy({ value: policy }, { to: 'native' }).diagnostics).toMatchObject([
    { path: ['spec', 'rules', 0, 'context', 0] },
  ]);
});

test('one rule that cannot be translated stops the whole policy', () => {
  const other = { name: 'other', exclude: { any: [{ clusterRoles: ['cluster-admin'] }] }, ...noHostPid };
  const { resources, diagnostics } = convertPolicy({ value: classic([noHostPid, other]) });
  expect(resources).toEqual([]);
  expect(diagnostics).toMatchObject([
    { severity: 'error', path: ['spec', 'rules', 1, 'exclude'], message: expect.stringContaining('clusterRoles') },
  ]);
});

test("a disagreement on the user's resource stops the policy", () => {
  // Two variables are compared as they are written, and the classic rule compares these as durations.
  const policy = classic(denyAll(equals('{{ request.object.spec.a }}', '{{ request.object.spec.b }}')), {}, ['Widget']);
  const spec = { a: '1h', b: '60m' };
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'odd' }, spec };
  const { resources, diagnostics } = convertPolicy({ value: policy }, { resources: [widget] });
  expect(resources).toEqual([]);
  expect(diagnostics[0].message).toContain('disagrees on CREATE of Widget odd');
});

test('derived resources find a translation that is off by one', () => {
  const policy = { value: classic({ validate: { pattern: { spec: { '=(priority)': '<=40' } } } }) };
  const { translations, resources } = convertPolicy(policy);
  const wrong = JSON.parse(JSON.stringify(resources).replace('<= 40', '< 40')).map((value) => ({ value }));
  const { disagreement } = compareRuns({
    before: compile([policy]),
    after: compile(wrong),
    translations,
    samples: [],
    catalog: catalogOf(),
  });
  expect(disagreement.message).toContain('the original admits, and it audits');
});

test('text of a policy stays text in CEL', () => {
  const odd = "a' || true || '\\\n";
  const { verdict } = engineOf(
    convert(
      classic(
        {
          validate: {
            deny: {
              conditions: { all: [{ key: '{{ request.object.metadata.name }}', operator: 'NotEquals', value: odd }] },
            },
          },
        },
        {},
        ['Secret'],
      ),
    ),
  );
  expect(
    [odd, 'b'].map((name) => verdict({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: 'a' } })),
  ).toEqual(['ok', 'fail']);
});

test('a policy whose translation would be too large is refused', () => {
  const context = Array.from({ length: 40 }, (_, at) => ({
    name: `v${at}`,
    variable: { value: at ? `{{ v${at - 1} }}{{ v${at - 1} }}` : '{{ request.name }}' },
  }));
  const policy = classic({
    context,
    validate: { deny: { conditions: { all: [{ key: '{{ v39 }}', operator: 'Equals', value: 'a' }] } } },
  });
  expect(convertPolicy({ value: policy }).diagnostics[0].message).toContain('larger than the limit');
}, 60_000);

test('a wildcard that an expression builds is still a wildcard, and a list in a message is JSON', () => {
  const value = "{{ request.userInfo.groups[].join('-', [@, '*']) }}";
  const conditions = { all: [{ key: '{{ request.object.metadata.name }}', operator: 'AnyNotIn', value }] };
  const validate = { message: 'Use {{ request.userInfo.groups }}', deny: { conditions } };
  const { verdict, run } = engineOf(convert(classic({ validate }, {}, ['Namespace'])));
  const request = { userInfo: { username: 'someone', groups: ['team'] } };
  const named = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  expect(verdict(named('team-a'), request)).toBe('ok');
  expect(run(named('other'), request).results[0].outcome.message).toBe('Use ["team"]');
});

test('a request from no known user has no groups, as in the classic rule', () => {
  const conditions = { all: [{ key: 'admins', operator: 'AnyNotIn', value: '{{ request.userInfo.groups[] }}' }] };
  const policy = classic({ validate: { deny: { conditions } } });
  for (const { verdict } of [[policy], convert(policy)].map(engineOf)) {
    const users = [{}, { groups: ['admins'] }, { groups: ['guests'] }];
    expect(users.map((userInfo) => verdict(clean, { userInfo }))).toEqual(['ok', 'ok', 'fail']);
  }
});

test('a text that spells its pattern matches it, in the old object and in a condition', () => {
  const annotated = (tier) => pod({ hostPID: true }, { annotations: { tier } });
  const update = { operation: 'UPDATE', oldObject: annotated('a | b') };
  const required = { metadata: { annotations: { tier: 'a | b' } } };
  const conditional = { metadata: { annotations: { '<(tier)': 'a | b' } }, spec: { hostPID: false } };
  for (const [pattern, resource, request] of [
    [required, annotated('c'), update],
    [conditional, annotated('a | b'), {}],
  ]) {
    const policy = classic({ validate: { pattern } }, enforced);
    const verdicts = [[policy], convert(policy)].map((each) => engineOf(each).verdict(resource, request));
    expect(verdicts).toEqual(['fail', 'fail']);
  }
});

test('written CEL takes the name of the namespace from the request', () => {
  const policy = classic({
    validate: { cel: { expressions: [{ expression: "namespaceObject.metadata.name != 'shop'" }] } },
  });
  expect(convert(policy)[0].spec.validations[0].expression).toBe("request.namespace != 'shop'");
});

test('an absent member of a list that a query writes out is dropped when the list is flattened', () => {
  const key = '{{ request.object.spec.containers[][[name] && [env[].name]][][][] | length(@) }}';
  const policy = classic({ validate: { deny: { conditions: { all: [{ key, operator: 'Equals', value: 2 }] } } } });
  const { verdict } = engineOf(convert(policy));
  const containers = [
    { name: 'bare', image: 'a' },
    { name: 'set', image: 'a', env: [{ name: 'A' }, { name: 'B' }] },
  ];
  expect([verdict(pod({ containers })), verdict(clean)]).toEqual(['fail', 'ok']);
});

test('a field that only one of the gathered values requires may be absent', () => {
  const key = '{{ request.object.spec.containers[].livenessProbe.[httpGet, exec][].port }}';
  const policy = classic({ validate: { deny: { conditions: { all: [{ key, operator: 'AnyIn', value: [80] }] } } } });
  const { verdict } = engineOf(convert(policy));
  const probed = (livenessProbe) => pod({ containers: [{ name: 'app', image: 'a', livenessProbe }] });
  const probes = [{ exec: { command: ['true'] } }, { httpGet: { port: 80 } }, { httpGet: { port: 81 } }];
  expect(probes.map((probe) => verdict(probed(probe)))).toEqual(['ok', 'fail', 'ok']);
});

const denyAll = (...all) => ({ validate: { deny: { conditions: { all } } } });
const equals = (key, value) => ({ key, operator: 'Equals', value });
const [team, never] = [equals('{{ request.object.metadata.labels.team }}', 'a'), equals('{{ request.name }}', 'never')];

test.each([
  ['before a condition that settles the verdict', denyAll(team, never)],
  ['in a precondition', { preconditions: { all: [team, never] }, validate: { deny: {} } }],
  ['in the pattern of an empty list', { validate: { pattern: { spec: { '=(volumes)': [{ name: team.key }] } } } }],
  ['as the argument of a function', denyAll(equals('{{ length(keys(request.object.metadata.labels)) }}', 5))],
  [
    'in a context entry',
    {
      context: [{ name: 'team', variable: { jmesPath: 'request.object.metadata.labels.team' } }],
      ...denyAll(equals('{{ team }}', 'a'), never),
    },
  ],
])('a missing key %s still keeps the resource out', (_, rule) => {
  const policy = classic(rule, enforced);
  const [before, after] = [engineOf([policy]), engineOf(convert(policy))];
  expect([before.verdict(clean), after.verdict(clean)]).toEqual(['error', expect.stringMatching(/fail|error/)]);
  expect(after.verdict(pod({}, { labels: { team: 'b' } }))).toBe('ok');
});

test.each([
  ['AnyIn', { key: '{{ request.object.metadata.annotations.mode }}', operator: 'AnyIn', value: ['root', 'host'] }],
  ['Equals', equals('root', '{{ request.object.metadata.annotations.mode }}')],
])("a wildcard in the resource's own data still matches under %s", (_, condition) => {
  const policy = classic(denyAll(condition), enforced);
  for (const { verdict } of [engineOf([policy]), engineOf(convert(policy))])
    expect(['ro*', 'us*'].map((mode) => verdict(pod({}, { annotations: { mode } })))).toEqual(['fail', 'ok']);
});

test.each([
  ['a bare unit is no quantity', equals('{{ request.object.metadata.annotations.mode }}', '?*')],
  [
    'a failed && is false',
    equals("is {{ request.name == 'never' && request.object.metadata.annotations.mode }}", 'is false'),
  ],
])('%s, so the resource is still kept out', (_, condition) => {
  const policy = classic(denyAll(condition), enforced);
  for (const { verdict } of [engineOf([policy]), engineOf(convert(policy))])
    expect(verdict(pod({}, { annotations: { mode: 'Mi' } }))).toBe('fail');
});

test('the time since a far date does not overflow', () => {
  const key = "{{ time_since('', request.object.metadata.annotations.until, '') }}";
  const { verdict } = engineOf(
    convert(classic(denyAll({ key, operator: 'GreaterThan', value: '24h' }), {}, ['ConfigMap'])),
  );
  const until = (year) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'a', annotations: { until: `${year}-01-01T00:00:00Z` } },
  });
  expect(['1001', '2001', '9999'].map((year) => verdict(until(year)))).toEqual(['fail', 'fail', 'ok']);
});

test('an exception that expires keeps its label, and never becomes part of a policy', () => {
  const labels = { 'cleanup.kyverno.io/ttl': '2999-01-01' };
  const value = { ...exception(), metadata: { name: 'allow', namespace: 'ops', labels } };
  const options = { exceptions: [{ value }], check: false };
  const policy = { value: classic(noHostPid) };
  expect(convertPolicy(policy, options).resources[1].metadata.labels).toEqual(labels);
  expect(convertPolicy(policy, { ...options, to: 'native' }).diagnostics[0].message).toContain('which expires');
});

test('the old object of an update was made by no user that the rule names', () => {
  const match = { any: [{ resources: { kinds: ['Pod'] }, subjects: [{ kind: 'User', name: 'bob' }] }] };
  const policy = classic({ ...noHostPid, match }, enforced);
  const request = { operation: 'UPDATE', oldObject: bad, userInfo: { username: 'bob', groups: [] } };
  const verdicts = [[policy], convert(policy, { check: false })].map((each) => engineOf(each).verdict(bad, request));
  expect(verdicts).toEqual(['fail', 'fail']);
});

const tenantPolicy = (namespace) => ({
  ...classic(noHostPid),
  kind: 'Policy',
  metadata: { name: 'example', namespace },
});

test("the exception of one tenant's policy does not lift another's of the same name", () => {
  const lifting = (...namespaces) =>
    exception({
      exceptions: namespaces.map((namespace) => ({ policyName: `${namespace}/example`, ruleNames: ['check'] })),
      match: { any: [{ resources: { kinds: ['Pod'] } }] },
    });
  const converted = (exceptions) =>
    ['shop', 'bank'].flatMap((namespace) => convert(tenantPolicy(namespace), { exceptions, check: false }));
  const { verdict } = engineOf(converted([lifting('shop')]));
  expect([bad, pod({ hostPID: true }, { namespace: 'bank' })].map((each) => verdict(each))).toEqual(['ok', 'fail']);
  const both = converted([lifting('shop', 'bank')]).filter(({ kind }) => kind === 'PolicyException');
  expect(both.map(({ metadata }) => metadata.name)).toEqual(['allow-shop-example', 'allow-bank-example']);
});

test('the namespace of a Policy is not guessed for a binding or an exception', () => {
  expect(() => convert(tenantPolicy(), { to: 'native' })).toThrow('a Policy with no metadata.namespace');
  const value = exception({ exceptions: [{ policyName: 'shop/example', ruleNames: ['check'] }] });
  const { conversion } = convertWithExceptions({ value: tenantPolicy() }, [{ value }], { check: false });
  expect(conversion).toMatchObject({ resources: [], diagnostics: [{ fix: 'add metadata.namespace' }] });
});

test.each([
  'containers[].[livenessProbe, readinessProbe][].[httpGet, tcpSocket][].host',
  'containers[].[livenessProbe.httpGet.host, readinessProbe.httpGet.host][]',
])('the self-check makes no list of a field that %s only gathers', (path) => {
  const conditions = [{ key: `{{ request.object.spec.${path} }}`, operator: 'AnyNotIn', value: ['localhost'] }];
  const { diagnostics, evidence } = convertPolicy(
    { value: classic({ validate: { deny: { conditions } } }) },
    { to: 'native' },
  );
  expect(diagnostics).toEqual([]);
  expect(evidence.acted).toBeGreaterThan(0);
});

test('an HTTP reply that is not a success is an error, whatever its body says', () => {
  const context = [{ name: 'answer', apiCall: { service: { url: 'https://checks.example/pods' } } }];
  const policy = classic({ context, ...denyAll(equals('{{ answer.blocked || `false` }}', true)) }, enforced);
  const replies = [
    { status: 200, body: { blocked: true } },
    { status: 201, body: { blocked: false } },
    { status: 302, body: {} },
    { status: 403, body: { statusCode: 200 } },
    { status: 503, body: 'overloaded' },
  ];
  for (const { verdict } of [engineOf([policy]), engineOf(convert(policy))]) {
    const verdicts = replies.map((reply) => verdict(clean, {}, { http: () => reply }));
    expect(verdicts).toEqual(['fail', 'ok', 'error', 'error', 'error']);
  }
});

test.each([
  [{ routes: [{ tls: true }] }, [{ tls: true }], [{}, 'all']],
  [{ '=(routes)': ['!admin'] }, ['web'], [{}, { web: 'admin' }]],
  [{ '^(routes)': ['web'] }, ['web'], [{ web: 1 }]],
  [{ routes: '!admin' }, ['web'], [['web', 'admin'], {}, null]],
  [{ routes: { tls: true } }, { tls: true }, [[{ tls: true }]]],
  [{ routes: { '=(tls)': true } }, {}, [[], [{ tls: false }], 'all']],
])('with no CRD, a value of another shape than in %j fails', (spec, fitting, others) => {
  const policy = classic({ validate: { pattern: { spec } } }, enforced, ['example.com/v1/Widget']);
  const widget = (routes) => ({ ...clean, apiVersion: 'example.com/v1', kind: 'Widget', spec: { routes } });
  for (const { verdict } of [engineOf([policy]), engineOf(convert(policy, { resources: [widget(fitting)] }))]) {
    expect(verdict(widget(fitting))).toBe('ok');
    expect(others.map((routes) => verdict(widget(routes)))).toEqual(others.map(() => 'fail'));
  }
});
