// Plants a value on every path by which a rule can read a Secret, makes the rule fail in every way that could quote
// it, and looks for it in all that leaves the engine. test/cluster/server/canary.test.ts covers what a server adds.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordResults } from '../../src/controllers/events/describe.ts';
import { reportRow } from '../../src/engine/report.ts';
import { compile, decide, evaluate, noPorts } from '../../src/index.ts';
import { judge } from '../../src/offline/judge.ts';
import { describeWriteError } from '../../src/runtime/disclosure.ts';
import { runTask } from '../../src/server/policy-thread/tasks.ts';
import * as cel from '../cel-kinds/harness.ts';
import { admissionOf, compiled, outcomes, pod, policy, run } from '../classic/harness.ts';

const CANARY = 'postgres://app:canary@db';
const LEAK = new RegExp(`canary|${btoa(CANARY).slice(4, 24)}`, 'i');
const secret = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login', namespace: 'shop' },
  data: { url: btoa(CANARY) },
};
const SECRETS = { any: [{ resources: { kinds: ['Secret'] } }] };
const ports = {
  ...noPorts,
  getResource: async ({ kind }) => (kind === 'Secret' ? secret : undefined),
  listResources: async () => [secret],
  apiCall: async ({ path }) =>
    path.endsWith('secrets') ? { kind: 'SecretList', items: [{ data: secret.data }] } : secret,
  globalContext: async (name, projection) => (projection ? secret.data : name === 'one' ? secret : [secret]),
  http: async () => ({ status: 200, body: secret }),
  // A registry's refusal quotes what it was asked for.
  images: { signatures: { resolve: refusal, verify: refusal, readSignedManifests: refusal } },
};

function refusal({ reference, signer, source }) {
  if (!signer && reference.includes('nginx')) return { digest: `sha256:${'0'.repeat(64)}` };
  return { refused: JSON.stringify([reference, signer, source]), accessDenied: true };
}

async function everythingSaid(documents, admission, request = { trigger: 'admission' }) {
  const set = compiled(documents, { trace: true });
  const evaluation = await evaluate(set, { admission, ...request }, ports);
  const { results, traces } = evaluation;
  expect(results.length).toBeGreaterThan(0);
  const { patch: _, ...decision } = decide(evaluation, admission);
  const events = [];
  recordResults(
    { emit: (make) => events.push(...make()) },
    { source: 'admission', admission, results, set, blocked: true },
  );
  const said = results.map(({ outcome: { patched: _p, generated: _g, target: _t, ...rest } }) => rest);
  return JSON.stringify([decision, events, said, results.map(reportRow), traces.map((trace) => trace.events)]);
}

const entry = (source) => ({ context: [{ name: 'found', ...source }] });
const updated = admissionOf({ ...secret, data: {} }, { operation: 'UPDATE', oldObject: secret });

describe.each([
  ['the object', 'request.object.data', { match: SECRETS }, admissionOf(secret)],
  ['the old object', 'request.oldObject.data', { match: SECRETS }, updated],
  ['a lookup', 'found.data', entry({ apiCall: { urlPath: '/api/v1/namespaces/shop/secrets/login' } })],
  ['a list', 'found', entry({ apiCall: { urlPath: '/api/v1/secrets', jmesPath: 'items[0].data' } })],
  ['a global context entry', 'found.data', entry({ globalReference: { name: 'one' } })],
  ['a projection of watched Secrets', 'found', entry({ globalReference: { name: 'all.data' } })],
  ['a service', 'found.data', entry({ apiCall: { service: { url: 'https://service.test' } } })],
])('a classic rule that reads a Secret through %s', (_, data, source, admission = admissionOf(pod())) => {
  const part = `split(base64_decode(${data}.url), ':')[2]`;
  const [value, fault] = [`{{ to_upper(${part}) }}`, `{{ time_to_cron(${part}) }}`];
  const condition = (key, message) => ({ all: [{ key, operator: 'Equals', value: 'x', message }] });
  const validate = (body) => ({ validate: { failureAction: 'Enforce', allowExistingViolations: false, ...body } });
  const target = { apiVersion: 'v1', kind: 'Secret', name: 'login', namespace: 'shop' };
  const generate = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', namespace: 'shop' };
  const attestors = [{ entries: [{ annotations: { by: value }, keyless: { issuer: 'a', subject: value } }] }];

  test.each([
    ['a message', validate({ message: `it is ${value}`, deny: {} })],
    ['a nested variable', validate({ message: `{{ to_upper('${value}') }}`, deny: {} })],
    ["a condition's message", validate({ deny: { conditions: condition('x', value) } })],
    ["a precondition's message", { preconditions: condition('y', value), ...validate({ deny: {} }) }],
    ["a precondition's error", { preconditions: condition(fault), ...validate({ deny: {} }) }],
    ["a condition's error", validate({ deny: { conditions: condition(fault) } })],
    ['a missing key', validate({ deny: { conditions: condition(`{{ request."${value}".a }}`) } })],
    ['what a pattern wanted', validate({ pattern: { kind: value } })],
    ["a pattern's key", validate({ pattern: { metadata: { [value]: 'x' } } })],
    ['an anchor that skips', validate({ pattern: { '<(kind)': value } })],
    ['alternatives', validate({ anyPattern: [{ '(kind)': value }, { '<(kind)': value }] })],
    ['a loop', validate({ message: '{{ element }}', foreach: [{ list: `[${part}]`, deny: {} }] })],
    ['a property of the report', { reportProperties: { url: value }, ...validate({ deny: {} }) }],
    ["a merge's error", { mutate: { patchStrategicMerge: { metadata: { labels: { a: fault } } } } }],
    ['an invalid mutation', { mutate: { patchStrategicMerge: { metadata: { [value]: 'a' } } } }],
    ["a JSON Patch's error", { mutate: { patchesJson6902: `[{ "op": "${value}", "path": "/a" }]` } }],
    ["a target's error", { mutate: { targets: [target], patchStrategicMerge: { type: fault } } }],
    ["a generation's error", { generate: { ...generate, data: { data: { a: fault } } } }],
    ["a manifest's signer", validate({ manifests: { attestors } })],
    ...(source.context ? [["an image's signer", { verifyImages: [{ imageReferences: ['*'], attestors }] }]] : []),
  ])('does not show it in %s', async (_name, rule) => {
    expect(await everythingSaid(policy({ ...source, ...rule }), admission)).not.toMatch(LEAK);
  });
});

test.each([
  [{ validate: { pattern: { data: { '<(url)': 'x' } } } }],
  [{ validate: { pattern: { 'd?ta': { url: 'x' } } } }],
  [{ mutate: { patchesJson6902: '[{ "op": "test", "path": "/data/url", "value": "x" }]' } }],
  [{ mutate: { patchStrategicMerge: { data: { '<(url)': 'x' } } } }],
])('a rule that reads a Secret with no expression does not show it: %j', async (rule) => {
  expect(await everythingSaid(policy({ match: SECRETS, ...rule }), admissionOf(secret))).not.toMatch(LEAK);
});

test.each([
  [{}, '{{ time_to_cron(base64_decode(target.data.url)) }}'],
  [{ context: [{ name: 'url', variable: { jmesPath: 'base64_decode(target.data.url)' } }] }, '{{ time_to_cron(url) }}'],
])("a cleanup policy's error does not show its target's data: %#", async (rest, key) => {
  const conditions = { all: [{ key, operator: 'Equals', value: 'x' }] };
  const spec = { schedule: '@daily', match: SECRETS, conditions, ...rest };
  const cleanup = { apiVersion: 'kyverno.io/v2', kind: 'ClusterCleanupPolicy', metadata: { name: 'c' }, spec };
  expect(await everythingSaid(cleanup, admissionOf(secret), { phases: ['cleanup'] })).not.toMatch(LEAK);
});

describe('an image whose name is Secret data is not named', () => {
  test('by a classic rule', async () => {
    const jmesPath = "split(split(base64_decode(@), ':')[2], '@')[0]";
    const rule = {
      match: SECRETS,
      imageExtractors: { Secret: [{ path: '/data/url', jmesPath }] },
      verifyImages: [{ imageReferences: ['*'], mutateDigest: false, required: false }],
    };
    expect(await everythingSaid(policy(rule), admissionOf(secret))).not.toMatch(LEAK);
  });

  test.each([
    ['object', { matchConstraints: cel.on('secrets') }, secret, true],
    ["resource.Get('v1', 'secrets', 'shop', 'login')", {}, cel.configMap(), true],
    ["resource.Get('v1', 'secrets', 'shop', 'login')", {}, cel.configMap(), false],
  ])('by a CEL policy that takes it from %s: %#', async (source, spec, object, verifyDigest) => {
    const value = cel.policy('ImageValidatingPolicy', {
      matchImageReferences: [{ glob: '*' }],
      images: [{ name: 'a', expression: `[string(base64.decode(${source}.data.url)).split(':')[2].split('@')[0]]` }],
      attestors: [],
      validationConfigurations: { mutateDigest: false, verifyDigest },
      validations: [{ expression: 'false', messageExpression: 'images.a[0]' }],
      auditAnnotations: [{ key: 'image', valueExpression: 'images.a[0]' }],
      ...spec,
    });
    const admission = admissionOf(object);
    expect(await everythingSaid(value, admission)).toContain('"status":"fail"');
    expect(await everythingSaid(value, admission)).not.toMatch(LEAK);
  });
});

test("a registry's refusal is not quoted once a CEL policy has read a Secret", async () => {
  const subjectExpression = "string(base64.decode(resource.Get('v1', 'secrets', 'shop', 'login').data.url))";
  const value = cel.policy('ImageValidatingPolicy', {
    matchConstraints: cel.on('pods'),
    matchImageReferences: [{ glob: '*' }],
    attestors: [{ name: 'a', cosign: { keyless: { identities: [{ issuer: 'a', subjectExpression }] } } }],
    validations: [
      { expression: 'verifyImageSignatures(images.containers[0], [attestors.a]) > 0', message: 'unsigned' },
    ],
  });
  const said = await everythingSaid(value, admissionOf(pod()));
  expect(said).toContain('unsigned');
  expect(said).not.toMatch(LEAK);
});

describe('Secret data that a mutate rule has written into a Pod', () => {
  const written = (value) => ({
    metadata: { labels: { [`at-${value}`]: value } },
    spec: { containers: [{ name: value, image: value, env: [{ name: 'URL', value }] }] },
  });
  const word = "{{ split(split(base64_decode(found.data.url), ':')[2], '@')[0] }}";
  const writing = (rest) =>
    policy(
      {
        ...entry({ apiCall: { urlPath: '/api/v1/namespaces/shop/secrets/login' } }),
        mutate: { patchStrategicMerge: written(word) },
        ...rest,
      },
      {},
      { name: 'writer' },
    );
  const path = "request.object.spec.containers[?name != 'app'] | [0].env[0].value";
  const inCel = 'object.spec.containers.filter(c, has(c.env))[0].env[0].value';
  const validating = (spec) => cel.policy('ValidatingPolicy', { matchConstraints: cel.on('pods'), ...spec });
  const denyingIf = (rest) =>
    policy({ validate: { message: `{{ request.object.metadata.name }} has {{ ${path} }}`, deny: {} }, ...rest });
  const denying = denyingIf({});
  const mutated = admissionOf({
    ...pod(written('canary').spec),
    metadata: { ...pod().metadata, ...written('canary').metadata },
  });
  const validation = { trigger: 'admission', phases: ['validate'] };

  test.each([
    ['a message', denying],
    ['a loop', policy({ validate: { message: '{{ element }}', foreach: [{ list: `[${path}]`, deny: {} }] } })],
    ['the images', policy({ validate: { message: '{{ images }}', deny: {} } })],
    ['an anchor that skips', policy({ validate: { pattern: { spec: { containers: [{ '<(image)': 'x' }] } } } })],
    ["a pattern's path", policy({ validate: { pattern: { metadata: { labels: { 'at-*': 'x' } } } } })],
    ['an error', policy({ validate: { pattern: { kind: `{{ time_to_cron(${path}) }}` } } })],
    ['a property of the report', policy({ reportProperties: { url: `{{ ${path} }}` }, validate: { deny: {} } })],
    ['a Pod Security control', policy({ validate: { podSecurity: { level: 'restricted', version: 'latest' } } })],
    ['an image rule', policy({ verifyImages: [{ imageReferences: ['*'], mutateDigest: false, required: false }] })],
    [
      'a messageExpression',
      validating({ validations: [{ expression: 'false', messageExpression: `string(${inCel})` }] }),
    ],
    ['an error in CEL', validating({ validations: [{ expression: `{'a': true}[${inCel}]` }] })],
    [
      'an audit annotation',
      validating({ validations: [{ expression: 'true' }], auditAnnotations: [{ key: 'a', valueExpression: inCel }] }),
    ],
  ])('is not shown in %s, in that review or in the validating one', async (_, reader) => {
    expect(await everythingSaid(reader, mutated, validation)).toMatch(LEAK);
    expect(await everythingSaid([writing(), reader], admissionOf(pod()))).not.toMatch(LEAK);
    expect(await everythingSaid([writing(), reader], mutated, validation)).not.toMatch(LEAK);
  });

  test("is not shown from a workload's template", async () => {
    const reader = validating({ validations: [{ expression: 'false', messageExpression: `string(${inCel})` }] });
    const workload = admissionOf(cel.deployment(written('canary').spec));
    expect(await everythingSaid(reader, workload, validation)).toMatch(LEAK);
    expect(await everythingSaid([writing(), reader], workload, validation)).not.toMatch(LEAK);
  });

  test('is not shown by a later mutation, whatever the first read it through', async () => {
    const failing = policy({ mutate: { patchStrategicMerge: { spec: { hostname: `{{ time_to_cron(${path}) }}` } } } });
    const said = await everythingSaid(
      [writing(entry({ globalReference: { name: 'one' } })), failing],
      admissionOf(pod()),
    );
    expect(said).toContain('the details are withheld');
    expect(said).not.toMatch(LEAK);
  });

  test.each(['mutate', 'validate'])('is not shown when the phase %s moves to another thread', async (phase) => {
    // A search in so long a text moves its policy at once.
    const costly = {
      all: [{ key: "{{ regex_match('b', request.object.spec.hostname) }}", operator: 'Equals', value: false }],
    };
    const runElsewhere = vi.fn((job) => runTask({ type: 'policy', job }, ports));
    const scheduler = { pause: async () => {}, cpuTime: () => 0, runElsewhere };
    const admission = admissionOf(pod({ ...pod().spec, hostname: 'a'.repeat(600_000) }));
    const { results } = await evaluate(
      compiled([
        writing(phase === 'mutate' && { preconditions: costly }),
        denyingIf(phase === 'validate' && { preconditions: costly }),
      ]),
      { admission },
      { ...ports, scheduler },
    );
    expect(runElsewhere).toHaveBeenCalledOnce();
    expect(results.at(-1).outcome.message).toContain('has [withheld]');
  });

  test.each([
    ['does not match', { match: { any: [{ resources: { kinds: ['Pod'], names: ['other'] } }] } }],
    [
      'uses a Secret only to log in',
      entry({ imageRegistry: { reference: 'a', imageRegistryCredentials: { secrets: ['a'] } } }),
    ],
    [
      'looks up an owner of any group',
      entry({ apiCall: { urlPath: '/apis/{{ request.object.spec.type }}/namespaces/shop/{{ request.name }}/a' } }),
    ],
  ])('is not suspected where the rule %s', async (_, rest) => {
    expect(await everythingSaid([writing(rest), denying], mutated, validation)).toContain('has canary');
  });

  test.each([
    ["object.apiVersion, 'replicasets', 'shop', 'a'", 'has canary'],
    ["object.apiVersion, 'secrets', 'shop', 'a'", 'has [withheld]'],
    ["object.apiVersion, object.kind, 'shop', 'a'", 'has [withheld]'],
  ])('is suspected of resource.Get(%s) only if that may be a Secret', async (args, said) => {
    const expression = `Object{spec: Object.spec{hostname: string(resource.Get(${args}).kind)}}`;
    const mutations = [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression } }];
    const writer = cel.policy('MutatingPolicy', { matchConstraints: cel.on('pods'), mutations });
    expect(await everythingSaid([writer, denying], mutated, validation)).toContain(said);
  });

  test('is suspected once many rules together are too costly to match', async () => {
    const [rule] = writing().spec.rules;
    const rules = Array.from({ length: 50 }, (_, at) => ({ ...rule, name: `rule-${at}` }));
    const expression = 'object.spec.ports.exists(a, object.spec.ports.exists(b, a + b < 0))';
    const webhookConfiguration = { matchConditions: [{ name: 'never', expression }] };
    const set = compiled([policy(rules, { webhookConfiguration }, { name: 'writer' }), denying]);
    const admission = admissionOf(pod({ ...mutated.object.spec, ports: [...Array(40).keys()] }));
    // Each reading of the clock takes a millisecond, and one rule causes only a few.
    let now = 0;
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now++);
    onTestFinished(() => clock.mockRestore());
    const { results } = await evaluate(set, { admission, ...validation }, ports);
    expect(results.at(-1).outcome.message).toContain('has [withheld]');
  });

  test("leaves the Pod's name in a message", async () => {
    const named = validating({
      validations: [{ expression: 'false', messageExpression: "'not ' + object.metadata.name" }],
    });
    const said = await everythingSaid([writing(), denying, named], admissionOf(pod()));
    expect(said).toContain(`${pod().metadata.name} has [withheld]`);
    expect(said).toContain(`not ${pod().metadata.name}`);
  });
});

const mutatingSecrets = (mutate) => policy({ match: SECRETS, mutate }, {}, { name: 'writer' });
const labelling = (url) => mutatingSecrets({ patchStrategicMerge: { metadata: { labels: { url } } } });
const COPY = "[JSONPatch{op: 'copy', from: '/data', path: '/metadata/labels'}]";

test.each([
  ['a variable', labelling('{{ request.object.data.url }}'), 'has [withheld]'],
  [
    'a JSON Patch',
    mutatingSecrets({ patchesJson6902: '[{ "op": "copy", "from": "/data", "path": "/metadata/labels" }]' }),
    'has [withheld]',
  ],
  [
    'a JSON Patch in CEL',
    cel.policy('MutatingPolicy', {
      matchConstraints: cel.on('secrets'),
      mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: COPY } }],
    }),
    'has [withheld]',
  ],
  ['a fixed value', labelling('plain'), 'has plain'],
])("a Secret's label is withheld only if a mutate rule may have copied data there: %s", async (_, writer, said) => {
  const message = 'has {{ request.object.metadata.labels.url }}';
  const quoting = policy({ match: SECRETS, validate: { message, deny: {} } });
  const admission = admissionOf({ ...secret, metadata: { ...secret.metadata, labels: { url: 'plain' } } });
  expect(await everythingSaid([writer, quoting], admission)).toContain(said);
  expect(await everythingSaid([writer, quoting], admission, { phases: ['validate'] })).toContain(said);
});

test("an exception's error does not show it", async () => {
  const key = '{{ time_to_cron(base64_decode(request.object.data.url)) }}';
  const spec = {
    exceptions: [{ policyName: 'sample', ruleNames: ['*'] }],
    match: SECRETS,
    conditions: { all: [{ key, operator: 'Equals', value: 'x' }] },
  };
  const exception = { apiVersion: 'kyverno.io/v2', kind: 'PolicyException', metadata: { name: 'e' }, spec };
  const documents = [policy({ match: SECRETS, validate: { deny: {} } }), exception];
  expect(await everythingSaid(documents, admissionOf(secret))).not.toMatch(LEAK);
});

describe.each([
  ['the object', 'object', cel.on('secrets'), secret],
  ['resource.Get', "resource.Get('v1', 'secrets', 'shop', 'login')"],
  ['resource.List', "resource.List('v1', 'secrets', 'shop').items[0]"],
  ['a global context entry', "globalContext.Get('one')"],
  ['a service', "http.Get('https://service.test')"],
])(
  'a CEL policy that reads a Secret through %s',
  (_, source, matchConstraints = cel.on('configmaps'), object = cel.configMap()) => {
    const direct = `string(base64.decode(${source}.data.url)).split(':')[2]`;
    const variables = [{ name: 'part', expression: direct }];
    const fault = "{'a': 'b'}[variables.part]";
    const jsonPatch = { expression: "[JSONPatch{op: variables.part, path: '/a'}]" };

    test.each([
      ['ValidatingPolicy', { validations: [{ expression: 'false', messageExpression: direct }] }],
      ['ValidatingPolicy', { validations: [{ expression: 'false', messageExpression: 'variables.part' }] }],
      ['ValidatingPolicy', { validations: [{ expression: 'false', messageExpression: fault }] }],
      ['ValidatingPolicy', { validations: [{ expression: `${fault} == ''` }] }],
      [
        'ValidatingPolicy',
        { validations: [{ expression: 'true' }], auditAnnotations: [{ key: 'a', valueExpression: 'variables.part' }] },
      ],
      ['MutatingPolicy', { mutations: [{ patchType: 'JSONPatch', jsonPatch }] }],
      ['GeneratingPolicy', { generate: [{ expression: `${fault} == ''` }] }],
      ['DeletingPolicy', { schedule: '@daily', conditions: cel.conditions(`${fault} == ''`) }],
    ])('does not show it: %s %#', async (kind, spec) => {
      const value = cel.policy(kind, { matchConstraints, variables, ...spec });
      const set = compiled(value);
      const { results } = await evaluate(set, { admission: admissionOf(object) }, ports);
      expect(results).toHaveLength(1);
      expect(JSON.stringify([results[0].outcome, reportRow(results[0])])).not.toMatch(LEAK);
    });
  },
);

test('nor does the failure that validate.cel makes of an error in a Secret that is its parameter', async () => {
  const params = {
    paramKind: { apiVersion: 'v1', kind: 'Secret' },
    paramRef: { name: 'login', parameterNotFoundAction: 'Deny' },
  };
  const rule = { validate: { cel: { ...params, expressions: [{ expression: "{'a': 'b'}[params.data.url] == ''" }] } } };
  expect(await everythingSaid(policy(rule), admissionOf(pod()))).not.toMatch(LEAK);
});

test("an error does not quote a service's response, but the policy's own message may", async () => {
  const http = () => ({ status: 200, body: { reason: 'canary' } });
  const source = entry({ apiCall: { service: { url: 'https://service.test' } } });
  const said = (validate) => outcomes(run(policy({ ...source, validate }), pod(), { ports: { http } }))[0].message;
  expect(said({ pattern: { kind: '{{ time_to_cron(found.reason) }}' } })).not.toMatch(LEAK);
  expect(said({ message: '{{ found.reason }}', deny: {} })).toBe('canary');
});

test('what cannot hold Secret data is still said', () => {
  const said = (rule) => outcomes(run(policy({ match: SECRETS, ...rule }), secret))[0].message;
  const message = '{{ request.object.metadata.name }} has {{ request.object.data.url }}';
  expect(said({ validate: { message, pattern: { data: { url: 'x' } } } })).toBe(
    'validation error: login has [withheld]. rule check failed at path /data/url/',
  );
  expect(said({ validate: { pattern: { type: '{{ request.object.metadata.nope }}' } } })).toContain(
    'Unknown key "nope"',
  );
});

test("the API server's refusal of a write is shown only where it quotes no value", () => {
  const refusal = (status, message) => Object.assign(new Error(message), { status });
  const invalid = refusal(422, 'Secret "a" is invalid: metadata.labels: Invalid value: "canary"');
  const forbidden = refusal(
    403,
    'secrets "canary" is forbidden: User "thyra" cannot update resource "secrets" in API group "" in the namespace "canary"',
  );
  expect(describeWriteError(invalid, { sensitive: true })).not.toMatch(LEAK);
  expect(describeWriteError(invalid, {})).toBe(invalid.message);
  expect(describeWriteError(forbidden, { sensitive: true })).toBe(
    'secrets [withheld] is forbidden: User "thyra" cannot update resource "secrets" in API group ""',
  );
  expect(describeWriteError(refusal(404, 'namespaces "canary" not found'), { sensitive: true })).toBe(
    'namespaces [withheld] not found',
  );
});

test.each([
  [
    {
      generate: {
        apiVersion: 'v1',
        kind: 'Secret',
        name: 'copy',
        namespace: 'a',
        clone: { namespace: 'shop', name: 'login' },
      },
    },
  ],
  [
    {
      mutate: {
        targets: [{ apiVersion: 'v1', kind: 'Secret' }],
        patchStrategicMerge: { type: '{{ target.data.url }}' },
      },
    },
  ],
  [
    {
      ...entry({ globalReference: { name: 'one' } }),
      mutate: { patchStrategicMerge: { spec: { hostname: '{{ found.data.url }}' } } },
    },
  ],
  [{ match: SECRETS, mutate: { patchStrategicMerge: { metadata: { labels: { a: 'b' } } } } }, secret],
])("the command line hides a cluster's Secret data in what a rule makes: %#", async (rule, resource = pod()) => {
  const { results, patched, subject } = await judge({ set: compile([{ value: policy(rule) }]), ports }, { resource });
  expect(results.map(({ outcome }) => outcome.status)).toEqual(['pass']);
  expect(JSON.stringify([results[0].outcome, patched, subject])).not.toMatch(LEAK);
});
