import { describe, expect, test } from 'vitest';
import { audit } from '../../src/prove/audit.ts';
import { compare, proveConversion } from '../../src/prove/prove.ts';
import { cel, classic, deny, inContainers, pattern } from './policies.ts';

const documents = (values) => [values].flat().map((value) => ({ value }));
const ask = (a, b, options) => compare(documents(a), documents(b), options);
const service = (rule, spec) => classic(rule, 'Service', spec);
const findings = (...values) => audit(documents(values)).findings.map(({ sort, message }) => `${sort}: ${message}`);
const everywhere = (container) =>
  pattern({
    spec: { containers: [container], '=(initContainers)': [container], '=(ephemeralContainers)': [container] },
  });

describe('two sets', () => {
  test.each([
    [
      'a pattern and CEL',
      service(pattern({ '=(spec)': { '=(type)': '!NodePort' } })),
      cel("object.?spec.?type.orValue('') != 'NodePort'", 'services'),
    ],
    [
      'a wildcard and a regular expression',
      service(pattern({ metadata: { name: 'web-?*' } })),
      cel("object.metadata.name.matches('(?s)^web-.+')", 'services'),
    ],
    [
      'a forbidden wildcard and a suffix',
      service(pattern({ '=(spec)': { '=(externalName)': '!*.test' } })),
      cel("!object.?spec.?externalName.orValue('').endsWith('.test')", 'services'),
    ],
    [
      'a range and its bounds',
      classic(inContainers({ '=(ports)': [{ containerPort: '80-90' }] })),
      classic(inContainers({ '=(ports)': [{ containerPort: '>79 & <91' }] })),
    ],
    [
      'all and exists',
      cel('object.spec.containers.all(c, has(c.ports))'),
      cel('size(object.spec.containers.filter(c, !has(c.ports))) == 0'),
    ],
    [
      'equal uses of an unknown function',
      cel("object.metadata.name.replace('a', 'b') != 'x'"),
      cel("!(object.metadata.name.replace('a', 'b') == 'x')"),
    ],
    [
      'one lookup in both languages',
      service({
        context: [{ name: 'found', apiCall: { urlPath: '/api/v1/namespaces/{{ request.namespace }}/pods' } }],
        match: { resources: { kinds: ['Service'], operations: ['CREATE', 'UPDATE'] } },
        ...deny('{{ length(found.items) }}', 'Equals', 0),
      }),
      cel("size(resource.List('v1', 'pods', request.namespace).items) > 0", 'services'),
    ],
  ])('proves %s equal', (_, a, b) => {
    expect(ask(a, b)).toEqual({ verdict: 'proved', witnesses: [] });
  });

  test('finds the one value that tells two policies apart', () => {
    const { verdict, witnesses } = ask(
      classic(inContainers({ image: 'corp/*' })),
      classic(inContainers({ image: 'corp/* | evil:7' })),
    );
    expect(verdict).toBe('refuted');
    expect(witnesses).toMatchObject([
      {
        operation: 'CREATE',
        object: { kind: 'Pod', spec: { containers: [{ name: 'app', image: 'evil:7' }] } },
        failures: [{ side: 'A', status: 'fail' }],
      },
    ]);
  });

  test('needs no bound on the length of a list', () => {
    const { witnesses } = ask(cel('size(object.spec.containers) <= 9'), cel('size(object.spec.containers) <= 10'));
    expect(new Set(witnesses[0].object.spec.containers.map(({ name }) => name)).size).toBe(10);
  });

  test('an implication holds one way only', () => {
    const [strict, loose] = ['<=512Mi', '<=1Gi'].map((memory) =>
      classic(inContainers({ resources: { limits: { memory } } })),
    );
    expect(ask(loose, strict, { implies: true }).verdict).toBe('refuted');
    expect(ask(strict, loose, { implies: true }).verdict).toBe('proved');
    expect(
      ask(
        classic({ validate: { podSecurity: { level: 'restricted' } } }),
        classic({ validate: { podSecurity: { level: 'baseline' } } }),
        { implies: true },
      ).verdict,
    ).toBe('proved');
  });

  test('an enforced classic rule excuses an existing violation, and an audited one does not', () => {
    const [enforced, audited] = ['Enforce', 'Audit'].map((validationFailureAction) =>
      service(pattern({ spec: { type: 'ClusterIP' } }), { validationFailureAction }),
    );
    const [witness] = ask(enforced, audited).witnesses;
    expect(witness).toMatchObject({ operation: 'UPDATE', oldObject: witness.object });
    expect(ask(enforced, audited, { operations: ['CREATE'] }).verdict).toBe('proved');
  });

  test('an error is a failure, unless the policy ignores it', () => {
    const guarded = cel("object.metadata.?labels.?team.orValue('') != 'red'", 'services');
    const unguarded = (spec) => cel("object.metadata.labels.team != 'red'", 'services', '', spec);
    expect(ask(unguarded(), guarded).witnesses[0].failures).toMatchObject([{ side: 'A', status: 'error' }]);
    expect(ask(unguarded({ failurePolicy: 'Ignore' }), guarded).verdict).toBe('proved');
  });

  test('a witness names the user where that matters', () => {
    const rule = pattern({ spec: { type: 'ClusterIP' } });
    const exempting = service({ ...rule, exclude: { any: [{ subjects: [{ kind: 'Group', name: 'admins' }] }] } });
    expect(ask(service(rule), exempting).witnesses[0].userInfo.groups).toEqual(['admins']);
  });

  test('a witness names the user that a rule is about', () => {
    const match = { any: [{ resources: { kinds: ['Service'] }, subjects: [{ kind: 'User', name: 'carol' }] }] };
    const forCarol = service({ ...pattern({ spec: { type: 'ClusterIP' } }), match });
    expect(ask(forCarol, cel('true', 'services')).witnesses[0].userInfo.username).toBe('carol');
  });

  test('a policy that is only for scans guarantees nothing of a request', () => {
    const rule = (type, spec) => service(pattern({ spec: { type } }), { background: true, ...spec });
    const forScans = (type) => rule(type, { admission: false });
    expect(ask(forScans('ClusterIP'), rule('ClusterIP'), { implies: true }).verdict).toBe('refuted');
    expect(ask(forScans('ClusterIP'), forScans('ClusterIP')).verdict).toBe('proved');
    expect(ask(forScans('ClusterIP'), forScans('NodePort')).verdict).toBe('refuted');
  });

  test('a Role with no rules has them as null', () => {
    const [a, b] = ['', 'object.rules == null || '].map((guard) =>
      cel(`!has(object.rules) || ${guard}size(object.rules) < 2`, 'roles', 'rbac.authorization.k8s.io'),
    );
    expect(ask(a, b).witnesses[0].object.rules).toBeNull();
  });

  test('an exception with a time to live is not the same as one that stays', () => {
    const withException = (labels) => [
      service(pattern({ spec: { type: 'ClusterIP' } })),
      {
        apiVersion: 'kyverno.io/v2',
        kind: 'PolicyException',
        metadata: { name: 'allow', namespace: 'ops', labels },
        spec: {
          exceptions: [{ policyName: 'classic', ruleNames: ['*'] }],
          match: { any: [{ resources: { namespaces: ['shop'] } }] },
        },
      },
    ];
    const expiring = withException({ 'cleanup.kyverno.io/ttl': '12h' });
    expect(ask(expiring, withException({})).obstacle.construct).toBe('an exception that will expire');
    expect(ask(expiring, expiring).verdict).toBe('proved');
  });

  test('NotIn finds no list among the members of a list', () => {
    const widget = (rule) => classic(rule, 'example.org/v1/Widget');
    const preconditions = [
      { key: '{{ type(request.object.spec.parts[0] || `0`) }}', operator: 'Equals', value: 'array' },
    ];
    const rule = (operator) => widget({ preconditions, ...deny('{{ request.object.spec.parts }}', operator, ['a']) });
    expect(ask(rule('NotIn'), widget({ preconditions, validate: { deny: {} } })).verdict).not.toBe('refuted');
    expect(ask(rule('NotIn'), rule('In')).verdict).toBe('refuted');
  });

  test('a rule for every kind is tried on kinds that no match block names', () => {
    const [a, b] = ['Gadget', 'Gizmo'].map((kind) => classic(deny('{{ request.object.kind }}', 'Equals', kind), '*'));
    expect(['Gadget', 'Gizmo']).toContain(ask(a, b).witnesses[0].object.kind);
  });

  test('a kind that a condition names is the kind that a match block names', () => {
    const resourceRules = [
      { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: ['*'] },
    ];
    const byCondition = cel("request.kind.kind != 'Widget' || request.name == 'a'", '', '', {
      matchConstraints: { resourceRules },
    });
    expect(ask(classic(pattern({ metadata: { name: 'a' } }), 'Widget'), byCondition).verdict).toBe('proved');
  });

  test('a CRD gives the schema of a custom kind', () => {
    const [a, b] = [false, '!true'].map((on) => classic(pattern({ spec: { on } }), 'example.org/v1/Widget'));
    const schema = {
      openAPIV3Schema: {
        type: 'object',
        properties: { spec: { type: 'object', properties: { on: { type: 'boolean' } } } },
      },
    };
    const spec = {
      group: 'example.org',
      names: { kind: 'Widget', plural: 'widgets' },
      scope: 'Namespaced',
      versions: [{ name: 'v1', schema }],
    };
    expect(ask(a, b).verdict).toBe('refuted');
    expect(
      ask(a, b, { crds: [{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', spec }] }).verdict,
    ).toBe('proved');
  });

  test.each([
    [
      'an unknown function',
      cel("hash.sha256(object.metadata.name) != 'x'"),
      { path: ['spec', 'validations', 0, 'expression'], construct: 'hash.sha256()' },
    ],
    [
      'a mutation',
      classic({ mutate: { patchStrategicMerge: { metadata: { labels: { a: 'b' } } } } }),
      { path: ['spec', 'rules', 0], construct: 'a mutation' },
    ],
  ])('is undecided on %s, and says where it stands', (_, policy, obstacle) => {
    expect(ask(policy, cel('true'))).toMatchObject({ verdict: 'undecided', obstacle });
  });

  test('a conversion is unsafe only where it admits what the original fails without an error', () => {
    const isUnsafe = (...expressions) =>
      proveConversion(...expressions.map((each) => documents(cel(each, 'services')))).isUnsafe;
    expect(isUnsafe("request.name.startsWith('a')", "request.name.startsWith('b')")).toBe(true);
    expect(isUnsafe("request.name.startsWith('a')", "request.name.startsWith('ab')")).toBe(false);
    expect(isUnsafe("object.spec.type != ''", 'true')).toBe(false);
  });

  test('is undecided when the time is up', () => {
    expect(ask(cel('true'), cel('true'), { timeout: -1 })).toMatchObject({
      verdict: 'undecided',
      obstacle: { construct: 'the time limit' },
    });
  });
});

describe('one set', () => {
  test('has no finding for sound rules', () => {
    const rules = [
      everywhere({ '=(securityContext)': { '=(privileged)': false } }),
      pattern({ metadata: { labels: { team: '?*' } } }),
      pattern({ spec: { '=(volumes)': [{ 'X(hostPath)': 'null' }] } }),
    ];
    expect(audit(documents(classic(rules)))).toMatchObject({ verdict: 'proved', findings: [], obstacles: [] });
  });

  test.each([
    [service(pattern({ '=(metadata)': { '=(name)': '*' } })), ['never-fails: it can never fail']],
    [classic(pattern({ spec: { replicas: '>5 & <3' } }), 'Deployment'), ['never-passes: it can never pass']],
    [
      service([pattern({ metadata: { name: 'web-a*' } }), pattern({ metadata: { name: 'web-*' } })]),
      ['covered: whatever it fails, classic/rule-0 fails too'],
    ],
    [
      classic(inContainers({ image: '!*:latest' })),
      [
        'loophole: a container that fails in containers passes in initContainers',
        'loophole: a container that fails in containers passes in ephemeralContainers',
      ],
    ],
    [
      classic(everywhere({ securityContext: { capabilities: { drop: ['ALL'] } } })),
      ['loophole: spec.containers[].securityContext.capabilities.drop fails when it is absent, but passes as []'],
    ],
    [
      classic(pattern({ spec: { '=(securityContext)': { runAsNonRoot: true } } })),
      ['loophole: spec.securityContext.runAsNonRoot fails as false, but passes when securityContext is absent'],
    ],
    [
      service(pattern({ metadata: { labels: { team: '*' } } })),
      ['loophole: metadata.labels.team fails when it is absent, but passes as ""'],
    ],
  ])('finds what is wrong with policy %#', (policy, expected) => {
    expect(findings(policy)).toEqual(expected);
  });
});
