import Ajv from 'ajv';
import { expect, test } from 'vitest';
import shipped from '../../schemas/policy.json';
import { editorSchema } from '../../src/policy/editor-schema.ts';

test('the shipped file is what scripts/generate-editor-schema.js writes', () => {
  expect(shipped).toEqual(editorSchema());
});

test('it finds a misspelt field in a nested loop, and ignores other kinds', () => {
  const isValid = new Ajv({ strictTypes: false }).compile(shipped);
  const policy = (inner) => ({
    apiVersion: 'kyverno.io/v1',
    kind: 'ClusterPolicy',
    spec: { rules: [{ name: 'r', match: {}, validate: { foreach: [{ foreach: [inner] }] } }] },
  });
  expect(isValid(policy({ list: 'a' }))).toBe(true);
  expect(isValid(policy({ lst: 'a' }))).toBe(false);
  expect(isValid({ apiVersion: 'v1', kind: 'Pod', spec: { containers: [] } })).toBe(true);
}, 60_000);
