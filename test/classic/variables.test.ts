import { describe, expect, test, vi } from 'vitest';
import { compiled, outcomes, pod, policy, run, saying, statuses } from './harness.ts';

const said = (message, object, rest, options) =>
  outcomes(run(policy(saying(message, rest)), object, options))[0].message;
const reading = (name, context) => ({
  context,
  validate: { deny: { conditions: [{ key: `{{ ${name} }}`, operator: 'Equals', value: 'x' }] } },
});

describe('variables', () => {
  test.each([
    ['{{request.name}}{{ request.name }}', 'webweb'],
    ['{{ request.object.{{ request.object.metadata.labels.pick }}.name }}', 'web'],
    ['\\{{ request.name }}', '{{ request.name }}'],
    ['is {{ {n: request.name} }}', 'is {"n":"web"}'],
    ['{"n":{{ length(request.name) }}}', '{"n":3}'],
    ['{{ images.containers.app.reference }}', 'docker.io/nginx:1.27'],
  ])('%s', (message, wanted) => {
    expect(said(message, pod({}, { labels: { pick: 'metadata' } }))).toBe(wanted);
  });

  test('text from a resource is never substituted again', () => {
    const object = pod({}, { annotations: { note: '{{ request.userInfo.username }}' } });
    expect(said('note: {{ request.object.metadata.annotations.note }}', object)).toBe(
      'note: {{ request.userInfo.username }}',
    );
  });

  test('text from a resource cannot end the quotes of an expression', () => {
    const note = "' && request.userInfo.username || '";
    expect(said("{{ '{{ request.object.metadata.annotations.note }}' }}", pod({}, { annotations: { note } }))).toBe(
      note,
    );
  });

  test('a service account has its name and namespace', () => {
    const admission = { userInfo: { username: 'system:serviceaccount:ci:deployer' } };
    expect(said('{{ serviceAccountNamespace }}/{{ serviceAccountName }}', pod(), {}, { admission })).toBe(
      'ci/deployer',
    );
  });

  test('on DELETE, request.object is the old object', () => {
    const admission = { operation: 'DELETE', object: null, oldObject: pod() };
    expect(said('{{ request.object.metadata.name }}', pod(), {}, { admission })).toBe('web');
  });

  test('a syntax error rejects the policy', () => {
    expect(() => compiled(policy(saying('{{ lenght(request) }}')))).toThrow('lenght');
  });
});

describe('context entries', () => {
  const settings = { name: 'settings', configMap: { name: 'settings', namespace: '{{ request.namespace }}' } };

  test('one that is not read is not looked up, and the request stays synchronous', () => {
    const getResource = vi.fn();
    expect(statuses(run(policy(saying('no', { context: [settings] })), pod(), { ports: { getResource } }))).toEqual([
      'fail',
    ]);
    expect(getResource).not.toHaveBeenCalled();
  });

  test('one lookup serves every rule of a request', async () => {
    const getResource = vi.fn(async ({ namespace }) => ({ data: { home: namespace } }));
    const rules = ['a', 'b'].map((name) => saying('{{ settings.data.home }}', { name, context: [settings] }));
    const evaluation = await run(policy(rules), pod(), { ports: { getResource } });
    expect(outcomes(evaluation).map(({ message }) => message)).toEqual(['shop', 'shop']);
    expect(getResource).toHaveBeenCalledOnce();
  });

  test('a failed lookup is an error, even beside a fallback', async () => {
    const getResource = () => Promise.reject(new Error('timed out'));
    const evaluation = await run(policy(reading("settings.data.mode || 'y'", [settings])), pod(), {
      ports: { getResource },
    });
    expect(outcomes(evaluation)).toMatchObject([{ status: 'error', message: expect.stringContaining('timed out') }]);
  });

  test('a default stands in for a missing key and for a failed call', () => {
    const context = [
      { name: 'a', variable: { jmesPath: 'request.object.spec.nope', default: 'one' } },
      { name: 'b', apiCall: { urlPath: '/api/v1/nodes', default: 'two' } },
    ];
    expect(said('{{ a }} {{ b }}', pod(), { context })).toBe('one two');
  });

  test('the body of a failed service call stays out of the result', () => {
    const http = () => ({ status: 500, body: 'the password is swordfish' });
    const rule = reading('reply', [{ name: 'reply', apiCall: { service: { url: 'https://service.test' } } }]);
    const [outcome] = outcomes(run(policy(rule), pod(), { ports: { http } }));
    expect(outcome.status).toBe('error');
    expect(outcome.message).not.toContain('swordfish');
  });

  test('a derived rule has the values of its source', () => {
    const request = { values: (_, rule) => (rule === 'check' ? { mode: 'given' } : undefined) };
    const job = { ...pod(), apiVersion: 'batch/v1', kind: 'Job' };
    expect(said('{{ mode }}', job, {}, { request })).toBe('given');
  });

  test('given values stand in for entries and for parts of the request', () => {
    const request = { values: () => ({ 'settings.data."a.b"': 'given', 'request.operation': 'UPDATE' }) };
    expect(
      said(
        '{{ settings.data."a.b" }} {{ request.operation }} {{ request.name }}',
        pod(),
        { context: [settings] },
        { request },
      ),
    ).toBe('given UPDATE web');
  });
});

describe('a namespaced policy', () => {
  const attempt = (entry) => {
    const ask = vi.fn(() => ({ status: 200, body: 'x', data: 'x' }));
    const ports = { apiCall: ask, getResource: ask, http: ask, globalContext: ask };
    const evaluation = run(policy(reading('found', [{ name: 'found', ...entry }]), {}, { namespace: 'shop' }), pod(), {
      ports,
    });
    return [statuses(evaluation)[0], ask.mock.calls.length];
  };

  test('reads its own namespace', () => {
    expect(attempt({ apiCall: { urlPath: '/api/v1/namespaces/shop/secrets?limit=1' } })).toEqual(['pass', 1]);
    expect(attempt({ configMap: { name: 'a' } })).toEqual(['pass', 1]);
  });

  test.each([
    { apiCall: { urlPath: '/api/v1/secrets' } },
    { apiCall: { urlPath: "/api/v1/namespaces/{{ 'bank' }}/secrets" } },
    { apiCall: { urlPath: '/api/v1/namespaces/shop/../bank/secrets' } },
    { apiCall: { urlPath: '/api/v1/namespaces/shop/%2e%2e/bank/secrets' } },
    { apiCall: { urlPath: '/api/v1/namespaces/shop/..%2Fbank/secrets' } },
    { apiCall: { urlPath: '/api/v1/secrets?a=/namespaces/shop/' } },
    { apiCall: { service: { url: 'https://service.test' } } },
    { configMap: { name: 'a', namespace: "{{ 'bank' }}" } },
    { globalReference: { name: 'everything' } },
  ])('is refused %j', (entry) => {
    expect(attempt(entry)).toEqual(['error', 0]);
  });
});

describe('a context entry with nothing behind it', () => {
  const context = [{ name: 'limits', configMap: { name: 'limits' } }];
  const statusOf = (expression, isPartial, trigger) =>
    statuses(run(policy(reading(expression, context)), pod(), { ports: { isPartial }, request: { trigger } }))[0];

  test('gives way to a default only where the host has just files', () => {
    expect(statusOf("limits.data.mode || 'x'", true)).toBe('fail');
    expect(statusOf("limits.data.mode || 'x'", false)).toBe('error');
    expect(statusOf("limits.data.mode || 'x'", true, 'admission')).toBe('error');
    expect(statusOf('limits.data.mode', true)).toBe('error');
    expect(statusOf('limits.data.*', true)).toBe('error');
  });

  test('a given value does not replace what the policy computes', () => {
    const rest = { context: [{ name: 'mode', variable: { value: 'own' } }] };
    expect(said('{{ mode }}', pod(), rest, { request: { values: () => ({ mode: 'given' }) } })).toBe('own');
  });

  test('a loop passes over an item whose precondition reads a missing key through a variable', () => {
    const loop = {
      list: 'request.object.spec.containers',
      context: [{ name: 'tty', variable: { jmesPath: 'element.tty' } }],
      preconditions: { all: [{ key: '{{ tty }}', operator: 'Equals', value: true }] },
      deny: {},
    };
    const object = pod({ containers: [{ name: 'a' }, { name: 'b', tty: true }] });
    expect(statuses(run(policy({ validate: { foreach: [loop] } }), object))).toEqual(['fail']);
  });
});

describe('references', () => {
  const labelling = policy({
    mutate: { patchStrategicMerge: { metadata: { labels: { rule: '$(./../../../../../name)' } } } },
  });

  test('reach the name of the rule, from a derived rule too', () => {
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'once' }, spec: { template: {} } };
    expect(run(labelling, pod()).patched.metadata.labels).toEqual({ rule: 'check' });
    expect(run(labelling, job).patched.spec.template.metadata.labels).toEqual({ rule: 'check' });
  });

  test('are escaped in a message as in a patch', () => {
    expect(said('write \\$(HOME)', pod())).toBe('write $(HOME)');
  });
});

test.each(['request.clusterRoles', 'request."clusterRoles"', 'request.{r: clusterRoles}.r', 'request | clusterRoles'])(
  'the roles of the requester are looked up for %s',
  (expression) => {
    const ports = { roles: () => ({ roles: [], clusterRoles: ['admin'] }) };
    expect(said(`{{ ${expression} }}`, pod(), {}, { ports })).toBe('["admin"]');
  },
);
