import { Command } from 'commander';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { define } from '../../src/cli/commands/jp.ts';
import { workspace } from './workspace.ts';

const folder = mkdtempSync(join(tmpdir(), 'thyra-jp-'));
const file = (name, text) => {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
};
const input = file('input.yaml', 'metadata: {name: web, labels: {b: x, a: z}}');

afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => {
  vi.restoreAllMocks();
  process.exitCode = undefined;
});

async function jp(...words) {
  const lines = [];
  for (const stream of ['log', 'error']) vi.spyOn(console, stream).mockImplementation((line) => lines.push(line));
  const command = new Command('jp').exitOverride();
  define(command);
  await command.parseAsync(words, { from: 'user' });
  return lines.join('\n');
}

test('query prints each expression and its result', async () => {
  expect(await jp('query', '-i', input, 'metadata.labels')).toBe('# metadata.labels\n{\n  "a": "z",\n  "b": "x"\n}');
  expect(await jp('query', '-cu', '-i', input, '-q', file('query', 'metadata.name'), 'metadata.labels.*')).toBe(
    '# metadata.labels.*\n["z","x"]\n# metadata.name\nweb',
  );
});

test('an expression that fails on its input is status 1', async () => {
  expect(await jp('query', '-i', input, 'spec')).toContain('Unknown key "spec" in path');
  expect(process.exitCode).toBe(1);
});

test('input that cannot be used is refused with its place', async () => {
  await expect(jp('query', '-i', input, 'lenght(@)')).rejects.toThrow('| ^^^^^^\n  fix: did you mean length?');
  await expect(jp('query', '-i', file('bad.yaml', 'a: [1\nb: 2'), 'a')).rejects.toThrow('bad.yaml:1:4:');
  await expect(jp('query', '-i', join(folder, 'absent'), 'a')).rejects.toThrow('absent: error: no such file');
  await expect(jp('function', 'absent')).rejects.toThrow('unknown function: absent');
});

test('files are UTF-8, with or without a byte-order mark', async () => {
  expect(await jp('query', '-u', '-i', input, '-q', file('marked', '\uFEFFmetadata.name'))).toBe(
    '# metadata.name\nweb',
  );
  await expect(jp('query', '-i', file('latin.yaml', Buffer.from('a: café', 'latin1')), 'a')).rejects.toThrow(
    'not UTF-8',
  );
});

test('the value comes from standard input, by default or as -', () => {
  const { run } = workspace();
  for (const line of ['jp query a', 'jp query -i - a']) expect(run(line, 'a: 1').stdout).toBe('# a\n1\n');
});

test('parse prints the tree, and function the signature', async () => {
  expect(await jp('parse', '!a')).toBe(
    '# !a\nASTNotExpression {\n  children: {\n    ASTField {\n      value: "a"\n    }\n}\n',
  );
  expect(await jp('function', 'items')).toContain(
    'Name: items\n  Signature: items(object|array, string, string) array\n',
  );
});
