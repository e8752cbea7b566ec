import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { workspace } from './workspace.ts';

const page = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), 'utf8');
const flagsIn = (text) => [...new Set(text.match(/(?<![\w-])(?:-[a-z], )?--[a-z][a-z-]+/g))].sort();
const manual = page('cli.md');
const program = await createProgram();

test('the manual lists every command', () => {
  const listed = Array.from(manual.matchAll(/^\| \[?`thyra (\w+)`/gm), ([, name]) => name);
  expect(listed).toEqual(expect.arrayContaining(program.commands.map((command) => command.name())));
});

test.each([
  ['apply', ['Input', 'apply']],
  ['explain', ['Input']],
  ['diff', ['Input', 'diff']],
  ['test', ['test']],
  ['create', ['create test']],
  ['jp', ['jp']],
])('the manual has just the flags that the help of %s has', (name, headings) => {
  const command = program.commands.find((each) => each.name() === name);
  const helped = [command, ...command.commands].flatMap((each) => each.options.filter(({ hidden }) => !hidden));
  const sections = manual.split(/^###? /m).filter((section) => headings.includes(section.split('\n')[0]));
  const cells = sections.join('').match(/\| `-.*? \|/g);
  expect(flagsIn(cells.join('\n'))).toEqual(flagsIn(helped.map(({ flags }) => flags).join('\n')));
});

test('the commands of the tutorial print what it shows', () => {
  const { write, read, run } = workspace();
  const steps =
    /Save this as `(.+?)`:\n\n```yaml\n([^]*?)```|Change `(\w+)` to `(\w+)` in `(.+?)`|```console\n([^]*?)```/g;
  let commands = 0;
  for (const [, file, content, from, to, edited, session = ''] of page('writing-policies.md').matchAll(steps)) {
    if (file) write(file, content);
    if (edited) write(edited, read(edited).replace(from, to));
    let last;
    for (const exchange of session.split(/^\$ /m).slice(1)) {
      const [line, ...shown] = exchange.trimEnd().split('\n');
      if (line === 'echo $?') {
        expect(String(last.status)).toBe(shown[0]);
        continue;
      }
      const [command, target] = line.replace(/^thyra /, '').split(' > ');
      last = run(command);
      commands++;
      if (target) write(target, last.stdout);
      expect(last.status, last.stderr).toBeLessThan(shown.length > 0 || target ? 2 : 1);
      for (const text of shown) expect(last.stdout + last.stderr).toContain(text);
    }
  }
  expect(commands).toBeGreaterThan(8);
});
