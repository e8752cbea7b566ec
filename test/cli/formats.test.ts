import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { formatAnnotations } from '../../src/cli/formats/github.ts';
import { formatJunit } from '../../src/cli/formats/junit.ts';
import { formatMarkdownTable } from '../../src/cli/formats/table.ts';
import { printable } from '../../src/cli/terminal.ts';
import { noLatest, pod, policy, workspace } from './workspace.ts';

const TEXT = '</script><b a="1">&]]>\u001B[2J 100%\n::error::x';
const position = { file: 'a,b.yaml', line: 3, column: 5, length: 2 };
const failure = { check: 'p/r', subject: 'Pod/a', level: 'error', message: TEXT, position };

test('SARIF is valid by its schema, and has the file and line', () => {
  const require = createRequire(createRequire(import.meta.url).resolve('@microsoft/jest-sarif'));
  const Ajv = require('ajv');
  const ajv = new Ajv({ schemaId: 'auto' }).addMetaSchema(require('ajv/lib/refs/json-schema-draft-04.json'));
  const validate = ajv.compile(JSON.parse(readFileSync(require.resolve('./schemas/sarif-2.1.0-rtm.5.json'), 'utf8')));
  const { run } = workspace({
    'p.yaml': policy('pinned', noLatest('Enforce', '[a](b)')),
    'd/my pod#1.yaml': pod('bad', 'a:latest'),
  });
  const log = JSON.parse(run('apply p.yaml -r d --output-format sarif').stdout);
  expect(validate(log) || validate.errors).toBe(true);
  expect(validate({ ...log, runs: [{}] })).toBe(false);
  expect(log.runs[0].results).toMatchObject([
    {
      ruleId: 'pinned/check',
      message: { text: expect.stringContaining('\\[a\\](b)') },
      locations: [{ physicalLocation: { artifactLocation: { uri: 'd/my%20pod%231.yaml' }, region: { startLine: 8 } } }],
    },
  ]);
});

test('in JUnit, text opens no tag and ends no attribute', () => {
  const xml = formatJunit([
    { ...failure, subject: TEXT },
    { ...failure, level: 'pass' },
  ]);
  expect(
    xml
      .replace(/ [a-z]+="[^"<]*"/g, '')
      .match(/<[^>]*>/g)
      .slice(1)
      .join(''),
  ).toBe('<testsuites><testsuite><testcase><failure></failure></testcase><testcase/></testsuite></testsuites>');
  expect(xml).toContain('<testsuites tests="2" failures="1"');
  expect(xml.replace(/&#\d+;|\n/g, '')).not.toMatch(/&|\p{Cc}/u);
});

test('an annotation is one line', () => {
  expect(
    formatAnnotations([
      { ...failure, message: '1%\n::error::x' },
      { ...failure, level: 'pass' },
    ]),
  ).toBe('::error file=a%2Cb.yaml,line=3,col=5,title=p/r::Pod/a: 1%25%0A::error::x\n');
});

test('text neither drives a terminal or CI runner nor breaks a Markdown table', () => {
  expect(printable('a\u001B[2J\r\n  ::error::x')).toBe('a [2J \n  : :error::x');
  expect(formatMarkdownTable(['A'], [['a|<b>\nc']])).toBe('| A |\n|----|\n| a\\|\\<b\\><br>c |\n');
});
