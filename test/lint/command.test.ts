import { Command } from 'commander';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { define } from '../../src/cli/commands/lint.ts';
import { formatYaml, parseYaml } from '../../src/values/yaml.ts';
import { classic } from './policies.ts';

const folder = mkdtempSync(join(tmpdir(), 'thyra-lint-'));
const file = (name, value) => {
  writeFileSync(join(folder, name), formatYaml(value));
  return join(folder, name);
};
const wrong = file('wrong.yaml', classic('validate: {pattern: {spec: {hostPid: false}}}'));
const doubtful = file('doubtful.yaml', classic('match: {resources: {kinds: [Widget]}}\nvalidate: {deny: {}}'));
const invalid = file('invalid.yaml', classic('validate: {patern: {}}'));
const other = file('values.yaml', { replicas: 1 });

afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => {
  vi.restoreAllMocks();
  process.exitCode = undefined;
});

async function run(...words) {
  let output = '';
  vi.spyOn(process.stdout, 'write').mockImplementation((text) => (output += text));
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const command = new Command();
  define(command);
  await command.parseAsync(words, { from: 'user' });
  return { status: process.exitCode, output };
}

test.each([
  [[wrong], 1],
  [[wrong, '--ignore', 'unknown-field'], 0],
  [[invalid, '--ignore', 'schema'], 1],
  [[file('group.yaml', { ...classic('validate: {deny: {}}'), apiVersion: 'kyverno.oi/v1' })], 1],
  [[doubtful], 0],
  [[doubtful, '--strict'], 1],
])('exit status of run %#', async (words, status) => expect((await run(...words)).status).toBe(status));

test('every format has the code and the line', async () => {
  const line =
    readFileSync(wrong, 'utf8')
      .split('\n')
      .findIndex((text) => text.includes('hostPid')) + 1;
  const output = async (format) => (await run(wrong, '--output-format', format)).output;
  expect(await output('text')).toContain(`wrong.yaml:${line}:11: error[unknown-field]`);
  expect(JSON.parse(await output('json'))).toMatchObject([
    { code: 'unknown-field', line, fix: 'did you mean "hostPID"?' },
  ]);
  expect(JSON.parse(await output('sarif')).runs[0].results).toMatchObject([
    { ruleId: 'unknown-field', locations: [{ physicalLocation: { region: { startLine: line } } }] },
  ]);
  expect(await output('junit')).toContain(`line="${line}"`);
  expect(await output('github')).toContain(`line=${line}`);
});

test('input that holds no policy, or an unknown code, is refused', async () => {
  await expect(run(file('pod.yaml', { apiVersion: 'v1', kind: 'Pod' }))).rejects.toThrow('no policies');
  await expect(run(wrong, '--ignore', 'unknown-feld')).rejects.toThrow('did you mean "unknown-field"?');
});

test('the pre-commit hook passes over other YAML, and fails on a mistake', async () => {
  const [, , ...flags] = parseYaml(readFileSync('.pre-commit-hooks.yaml', 'utf8'))[0].entry.split(' ');
  expect((await run(...flags, other)).status).toBe(0);
  expect((await run(...flags, other, wrong)).status).toBe(1);
});
