import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { cel, classic, deny, inContainers } from '../prove/policies.ts';
import { workspace } from './workspace.ts';

const manual = readFileSync(new URL('../../docs/prove.md', import.meta.url), 'utf8');
const images = (image) => classic(inContainers({ image }));

test('the commands of the manual print what it shows', () => {
  const { write, run } = workspace();
  let commands = 0;
  for (const [, file, content, session = ''] of manual.matchAll(
    /`([\w-]+\.yaml)`:\n\n```yaml\n([^]*?)```|```console\n([^]*?)```/g,
  )) {
    if (file) write(file, content);
    for (const exchange of session.split(/^\$ thyra /m).slice(1)) {
      const [command, ...shown] = exchange.trimEnd().split('\n');
      const { stdout, stderr } = run(command);
      for (const line of shown.filter((each) => each.trim() !== '...')) expect(stdout + stderr).toContain(line);
      commands++;
    }
  }
  expect(commands).toBeGreaterThan(4);
});

test('the manual lists every flag', async () => {
  const [command] = (await createProgram('prove')).commands;
  for (const { long } of command.options) expect(manual).toMatch(new RegExp(`\\| \`(?:-\\w, )?${long}\\b`));
});

test('a witness is written as a manifest that apply tells apart', () => {
  const { run } = workspace({ 'a.yaml': images('corp/*'), 'b/policy.yaml': images('corp/* | evil') });
  const { status, stdout } = run('prove a.yaml b --output-format json -o out');
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    verdict: 'refuted',
    witnesses: [{ operation: 'CREATE', object: { kind: 'Pod' } }],
  });
  expect(['a.yaml', 'b'].map((policies) => run(`apply ${policies} -r out/witness-1.yaml`).status)).toEqual([1, 0]);
  expect(run('prove a.yaml b --implies').status).toBe(0);
});

test('an undecided question names the construct and its line', () => {
  const { run, read } = workspace({
    'a.yaml': cel("hash.sha256(object.metadata.name) != 'x'", 'services'),
    'b.yaml': cel('true', 'services'),
  });
  const line =
    read('a.yaml')
      .split('\n')
      .findIndex((text) => text.includes('sha256')) + 1;
  const { status, stdout } = run('prove a.yaml b.yaml --output-format json');
  expect(status).toBe(3);
  expect(JSON.parse(stdout)).toEqual({
    verdict: 'undecided',
    witnesses: [],
    undecided: [{ construct: 'hash.sha256()', file: 'a.yaml', line }],
  });
  expect(run('prove b.yaml b.yaml --timeout 0')).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('the time limit'),
  });
});

test('a policy that is not valid is refused', () => {
  const { run } = workspace({ 'a.yaml': classic(deny('a', 'Equalz', 'b')) });
  expect(run('prove a.yaml')).toMatchObject({ status: 2, stderr: expect.stringContaining('Equalz') });
});

test('create test makes up examples for every rule and condition, with the user and operation that each needs', () => {
  const preconditions = {
    all: [
      { key: '{{ request.operation }}', operator: 'NotEquals', value: 'DELETE' },
      { key: '{{ request.userInfo.username }}', operator: 'NotEquals', value: 'admin' },
    ],
  };
  const loop = {
    list: 'request.object.spec.containers',
    ...deny('{{ element.image }}', 'Equals', '*:latest').validate,
  };
  const conditions = { matchConditions: [{ name: 'web', expression: "object.metadata.name.startsWith('web')" }] };
  const { run } = workspace({
    'policy.yaml': [
      classic({ preconditions, validate: { foreach: [loop] } }),
      cel('size(object.spec.ports) < 3', 'services', '', conditions),
    ],
  });
  expect(run('create test -p policy.yaml -o suite').stderr).not.toContain('warning');
  const { status, stdout, stderr } = run('test suite --coverage');
  expect(stdout + stderr).toContain('2 of 2 rules and 5 of 5 conditions went both ways');
  expect(status).toBe(0);
});
