import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { analyse } from '../../playground/engine/analysis.ts';
import { convert } from '../../playground/engine/conversion.ts';
import { answer } from '../../playground/engine/serve.ts';
import { addLabel, denyIf, noLatest, pod, policy as classic, toText } from '../cli/workspace.ts';

const example = (name) => readFileSync(`playground/examples/${name}.yaml`, 'utf8');
const input = { policy: example('validate.policy'), resource: example('pods'), old: '', user: '', operation: 'CREATE' };
const textAt = (text, { from, to }) => text.slice(from, to);

test('a violation points at its field, and a step at its clause', async () => {
  const { problems, verdicts } = await analyse(input);
  const [{ violations, steps }] = verdicts[0].results;
  expect(problems).toEqual([]);
  expect(verdicts.map(({ decision }) => decision)).toEqual(['denied', 'admitted']);
  expect(textAt(input.resource, violations[0].place)).toBe('nginx:latest');
  expect(textAt(input.policy, steps.at(-1).place)).toBe('pattern');
});

test('a syntax error in a later document has its place', async () => {
  const resource = `${input.resource}---\nkind: Pod\n  name: x\n`;
  const { problems, verdicts } = await analyse({ ...input, resource });
  const line = resource.split('\n').length - 1;
  expect(problems).toMatchObject([{ severity: 'error', place: { editor: 'resource', line } }]);
  expect(textAt(resource, problems[0].place)).toBe(':');
  expect(verdicts).toBeUndefined();
});

test.each([
  ['an invalid policy', { policy: input.policy.replace('NotEquals', 'Unlike') }, 'Unlike'],
  ['no policy', { policy: '' }, 'no policy'],
  ['a resource with no kind', { resource: 'apiVersion: v1\nmetadata: {}' }, 'no kind'],
  ['too much text', { resource: '#'.repeat(300_000) }, 'limit of 262144'],
  ['too many resources', { resource: Array(51).fill(input.resource).join('---\n') }, 'limit of 100'],
])('%s gives a reason, and no verdict', async (_, change, reason) => {
  const { problems, verdicts } = await answer(analyse, { ...input, ...change });
  expect(problems.map(({ message }) => message).join()).toContain(reason);
  expect(verdicts).toBeUndefined();
});

test('a classic policy is given in CEL, which decides as it does', async () => {
  const conversion = await convert(input);
  const again = await analyse({ ...input, policy: conversion.yaml });
  expect(conversion.yaml).toContain('kind: ValidatingPolicy');
  expect(again.verdicts.map(({ decision }) => decision)).toEqual(['denied', 'admitted']);
  expect(await convert({ ...input, policy: conversion.yaml })).toEqual({ problems: [] });
});

function inMode(kind, mode, spec) {
  const metadata = { name: 'p' };
  return JSON.stringify({
    apiVersion: 'policies.kyverno.io/v1',
    kind,
    metadata,
    spec: { evaluation: { mode }, ...spec },
  });
}

test.each([
  ['JSON', 'object.size < 2', 'size: 1\n---\nsize: 2'],
  [
    'HTTP',
    "object.attributes.method == 'GET' ? http.Allowed().Response() : http.Denied('no').Response()",
    'attributes: { method: GET }\n---\nattributes: { method: PUT }',
  ],
])('a policy in %s mode judges payloads', async (mode, expression, resource) => {
  const policy = inMode('ValidatingPolicy', mode, { validations: [{ expression }] });
  expect((await analyse({ ...input, policy, resource })).verdicts).toMatchObject([
    { title: `${mode} payload 1`, decision: 'admitted', changes: [] },
    { title: `${mode} payload 2`, decision: 'denied', changes: [] },
  ]);
  expect(await analyse({ ...input, policy, resource: '' })).toMatchObject({ problems: [], verdicts: [] });
});

test('to a policy in JSON mode, a manifest is still a resource', async () => {
  const policy = inMode('ValidatingPolicy', 'JSON', { validations: [{ expression: "object.kind != 'Pod'" }] });
  const { verdicts } = await analyse({ ...input, policy });
  expect(verdicts[0]).toMatchObject({ title: 'Pod shop/checkout', decision: 'denied' });
});

test('a mutated payload is shown as a diff', async () => {
  const jsonPatch = { expression: "[JSONPatch{op: 'add', path: '/b', value: 2}]" };
  const policy = inMode('MutatingPolicy', 'JSON', { mutations: [{ patchType: 'JSONPatch', jsonPatch }] });
  const { verdicts } = await analyse({ ...input, policy, resource: 'a: 1' });
  expect(verdicts[0].changes).toMatchObject([{ title: 'Mutated JSON payload 1', hunks: [[' a: 1', '+b: 2']] }]);
});

test('the conversion keeps what stood beside the policy, and needs no sound resource', async () => {
  const policy = example('lookup.policy');
  const { yaml } = await convert({ ...input, policy, resource: 'kind: Pod\n  name: x' });
  expect(yaml).toContain('kind: ConfigMap');
  const decisions = async (text) =>
    (await analyse({ ...input, policy: text })).verdicts.map(({ decision }) => decision);
  expect(await decisions(yaml)).toEqual(await decisions(policy));
});

const verdictFor = async (policies, resource, more = {}) =>
  (await analyse({ ...input, policy: toText(policies), resource: toText(resource), ...more })).verdicts[0];

test('an update is judged against the old resource that is given, and against no other', async () => {
  const [pinned, bad] = [classic('pinned', noLatest()), pod('a', 'a:latest')];
  const update = (old) => verdictFor(pinned, bad, { operation: 'UPDATE', old: toText(old) });
  expect(await update('')).toMatchObject({ decision: 'denied', notes: [expect.stringContaining('oldObject is null')] });
  expect(await update(pod('a', 'a:1'))).toMatchObject({ decision: 'denied', notes: [] });
  expect(await update([pod('b', 'a:1'), bad])).toMatchObject({ decision: 'admitted', results: [{ status: 'skip' }] });
});

test('the user reaches the rules', async () => {
  const rule = classic('user', denyIf('{{ request.userInfo.username }}', 'NotEquals', 'deployer'));
  const as = async (username) =>
    (await verdictFor(rule, pod('a', 'a:1'), { user: toText({ userInfo: { username } }) })).decision;
  expect([await as('deployer'), await as('other')]).toEqual(['admitted', 'denied']);
});

const mixed = {
  ...pod('mixed', 'a:1'),
  spec: {
    hostPID: true,
    containers: [
      { name: 'good', image: 'good:1' },
      { name: 'bad', image: 'bad:latest' },
    ],
    initContainers: [{ name: 'init', image: 'init:1' }],
  },
};
const inCel = (cel) => ({ validate: { failureAction: 'Enforce', cel } });
const expressions = (...sources) => sources.map((expression) => ({ expression }));

test.each([
  ['a deny condition', denyIf('{{ request.object.spec.hostPID }}', 'Equals', true), ['spec.hostPID: found true']],
  [
    'a deny condition over a list',
    denyIf('{{ request.object.spec.[containers, initContainers][].image }}', 'AnyIn', ['*:latest']),
    ['spec.containers[1].image: found "bad:latest"'],
  ],
  [
    'a deny condition in a loop',
    {
      validate: {
        failureAction: 'Enforce',
        message: '{{ request.object.metadata.name }}',
        foreach: [
          {
            list: 'request.object.spec.containers',
            deny: denyIf('{{ element.image }}', 'Equals', '*:latest').validate.deny,
          },
        ],
      },
    },
    ['spec.containers[1].image: found "bad:latest"'],
  ],
  [
    'the CEL expression that failed, through a variable',
    inCel({
      variables: [{ name: 'all', expression: 'object.spec.initContainers + object.spec.containers' }],
      expressions: expressions("object.metadata.name != ''", "variables.all.all(c, !c.image.endsWith(':latest'))"),
    }),
    ['spec.containers[1].image: found "bad:latest"'],
  ],
  [
    'a field that CEL misses',
    inCel({ expressions: expressions('has(object.metadata.labels)') }),
    ['metadata.labels: found nothing'],
  ],
])('%s marks its field, and has a step against the resource', async (_, rule, marked) => {
  const [{ violations, steps }] = (await verdictFor(classic('p', rule), mixed)).results;
  expect(violations.map(({ message }) => message)).toEqual(marked);
  expect(violations.map(({ place }) => place.editor)).toEqual(['resource']);
  expect(steps.filter(({ isAgainst }) => isAgainst)).toEqual([steps.at(-1)]);
});

test('a failure that records no step of its own still ends in one against the resource', async () => {
  const rule = { validate: { failureAction: 'Enforce', podSecurity: { level: 'baseline', version: 'latest' } } };
  expect((await verdictFor(classic('p', rule), mixed)).results[0].steps.at(-1).isAgainst).toBe(true);
});

test('a denied request generates nothing, and its mutation is marked as not stored', async () => {
  const generate = { apiVersion: 'v1', kind: 'ConfigMap', name: 'c', namespace: 'default', data: { data: { a: 'b' } } };
  const policies = [
    classic('make', { generate }),
    classic('label', addLabel({ a: 'b' })),
    classic('pinned', noLatest()),
  ];
  const changes = async (image) => (await verdictFor(policies, pod('a', image))).changes;
  expect(await changes('a:1')).toMatchObject([{ note: undefined }, { title: 'Generated ConfigMap default/c' }]);
  expect(await changes('a:latest')).toMatchObject([{ note: expect.stringContaining('not stored') }]);
});

test('a kind that is unknown is not called admitted', async () => {
  const widget = { apiVersion: 'example.test/v1', kind: 'Widget', metadata: { name: 'a' } };
  expect(await analyse({ ...input, resource: toText(widget) })).toMatchObject({
    verdicts: [{ decision: 'unchecked' }],
    problems: [{ message: expect.stringContaining('no built-in kind "Widget"') }],
  });
});

test("an exception's name stands apart in the message", async () => {
  const { verdicts } = await analyse({ ...input, policy: example('exception.policy') });
  expect(verdicts[0].results[0].message).toMatch(/policy exceptions \w+\//);
});
