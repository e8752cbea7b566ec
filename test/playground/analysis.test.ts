import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { analyse } from '../../playground/engine/analysis.ts';

const example = (name) => readFileSync(`playground/examples/${name}.yaml`, 'utf8');
const input = { policy: example('validate.policy'), resource: example('pods'), operation: 'CREATE' };
const textAt = (text, { from, to }) => text.slice(from, to);

test('a violation points at its field, and a step at its clause', async () => {
  const { problems, verdicts } = await analyse(input);
  const [{ violations, steps }] = verdicts[0].results;
  expect(problems).toEqual([]);
  expect(verdicts.map(({ allowed }) => allowed)).toEqual([false, true]);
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
  const { problems, verdicts } = await analyse({ ...input, ...change });
  expect(problems.map(({ message }) => message).join()).toContain(reason);
  expect(verdicts).toBeUndefined();
});

test('a classic policy is given in CEL, which decides as it does', async () => {
  const { conversion } = await analyse(input);
  const again = await analyse({ ...input, policy: conversion.yaml });
  expect(conversion.yaml).toContain('kind: ValidatingPolicy');
  expect(again.verdicts.map(({ allowed }) => allowed)).toEqual([false, true]);
  expect(again.conversion).toBeUndefined();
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
    { title: `${mode} payload 1`, allowed: true, changes: [] },
    { title: `${mode} payload 2`, allowed: false, changes: [] },
  ]);
  expect(await analyse({ ...input, policy, resource: '' })).toMatchObject({ problems: [], verdicts: [] });
});

test('to a policy in JSON mode, a manifest is still a resource', async () => {
  const policy = inMode('ValidatingPolicy', 'JSON', { validations: [{ expression: "object.kind != 'Pod'" }] });
  const { verdicts } = await analyse({ ...input, policy });
  expect(verdicts[0]).toMatchObject({ title: 'Pod shop/checkout', allowed: false });
});

test('a mutated payload is shown as a diff', async () => {
  const jsonPatch = { expression: "[JSONPatch{op: 'add', path: '/b', value: 2}]" };
  const policy = inMode('MutatingPolicy', 'JSON', { mutations: [{ patchType: 'JSONPatch', jsonPatch }] });
  const { verdicts } = await analyse({ ...input, policy, resource: 'a: 1' });
  expect(verdicts[0].changes).toMatchObject([{ title: 'Mutated JSON payload 1', hunks: [[' a: 1', '+b: 2']] }]);
});
