import { readdirSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseYaml, parseYamlDocuments } from '../../src/values/yaml.ts';
import { addLabel, denyIf, noLatest, pod, policy, toText, workspace } from './workspace.ts';

const files = { 'p.yaml': policy('pinned', noLatest()), 'r.yaml': [pod('good', 'a:1'), pod('bad', 'a:latest')] };
const documentsIn = (text) => parseYamlDocuments(text).filter(Boolean);

test('a violation has its file, line, field and both values', () => {
  const { status, stdout } = workspace(files).run('apply p.yaml --resources=r.yaml --audit-warn=false');
  expect(status).toBe(1);
  expect(stdout).toContain('policy pinned -> resource default/Pod/bad failed:\n1 - check validation error: Pin it.');
  expect(stdout).toContain('r.yaml:17:12: spec.containers[0].image: found "a:latest", wanted "!*:latest"');
  expect(stdout).toContain('pass: 1, fail: 1, warn: 0, error: 0, skip: 0');
});

test('the report is the same in JSON and YAML, and is all that is printed', () => {
  const { run } = workspace({ ...files, 'm.yaml': policy('label', addLabel({ a: 'b' })) });
  const timeless = (report) => ({ ...report, results: report.results.map((row) => ({ ...row, timestamp: 0 })) });
  const report = timeless(JSON.parse(run('apply p.yaml m.yaml -r r.yaml -p --output-format json').stdout));
  expect(timeless(parseYaml(run('apply p.yaml m.yaml -r r.yaml -p').stdout))).toEqual(report);
  expect(report.summary).toEqual({ pass: 3, fail: 1, warn: 0, error: 0, skip: 0 });
  expect(report.results[3]).toMatchObject({ policy: 'pinned', result: 'fail', resources: [{ name: 'bad' }] });
});

test('folders are searched, and what comes later in the input still answers lookups', () => {
  const context = [{ name: 'settings', configMap: { name: 'settings', namespace: 'shop' } }];
  const { status, stdout, stderr } = workspace({
    'p.yaml': policy(
      'p',
      { context, ...denyIf('{{ settings.data.closed }}', 'Equals', 'today') },
      { namespaceSelector: { matchLabels: { tier: 'prod' } } },
    ),
    'd/.hidden/broken.yaml': '[',
    'd/a/b.json': JSON.stringify({
      apiVersion: 'v1',
      kind: 'PodList',
      items: [{ metadata: { name: 'x', namespace: 'shop' } }],
    }),
    'd/values.yaml': 'replicas: 2',
    'd/z.yml': [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { tier: 'prod' } } },
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'settings', namespace: 'shop' },
        data: { closed: 'today' },
      },
    ],
  }).run('apply p.yaml -r d');
  expect([status, stderr]).toEqual([1, 'note: skipped 1 document that is no manifest\n']);
  expect(stdout).toContain('shop/Pod/x failed');
});

test.each([
  ['p.yaml -r r.yaml -r gone.yaml', {}, /^gone.yaml: error: no such file/],
  ['p.yaml -r -', {}, /no resources in standard input/],
  ['p.yaml -r r.yaml x.yaml', { 'x.yaml': pod('a', 'a') }, /^x.yaml: error: the file holds no policy/],
  [
    'p.yaml -r x.yaml',
    { 'x.yaml': `${toText(pod('a', 'a'))}---\na: [\n` },
    /^x.yaml:10:4: error: this \[ is never closed/,
  ],
  ['p.yaml -r x.yaml', { 'x.yaml': Buffer.from('\uFEFFa: 1', 'utf16le') }, /not UTF-8/],
  ['p.yaml -r d', { 'd/x.yaml': 'kind: Pod\nmetadata: {name: a}' }, /x.yaml:1:1: error: .* no apiVersion/],
  ['p.yaml d -r r.yaml', { 'd/x.yaml': { ...files['p.yaml'], kind: 'ClusterPolcy' } }, /did you mean "ClusterPolicy"/],
  ['p.yaml -r r.yaml -f v.yaml', { 'v.yaml': 'globalValue: {}' }, /^v.yaml:1:1: error: [^]*globalValues/],
])('unusable input is status 2: %s (%#)', (line, more, message) => {
  const { status, stderr } = workspace({ ...files, ...more }).run(`apply ${line}`);
  expect(status).toBe(2);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/\n\s+at /);
});

test('a kind that is only similar to a built-in one gets a warning', () => {
  const { stderr } = workspace({ ...files, 'x.yaml': { ...pod('a', 'a:latest'), kind: 'Pot' } }).run(
    'apply p.yaml -r r.yaml,x.yaml -v 4',
  );
  expect(stderr).toMatch(/^x.yaml:2:7: warning: [^]*did you mean "Pod"/);
});

test('-o writes each step of mutation, and no name leads out of its folder', () => {
  const { run, read, path } = workspace({
    'p.yaml': [policy('one', addLabel({ a: '1' })), policy('two', addLabel({ b: '2' }))],
    'r.yaml': pod('../web', 'a:1'),
  });
  expect(run('apply p.yaml -r r.yaml -o out').status).toBe(0);
  expect(readdirSync(path('out'))).toEqual(['.._web-mutated.yaml']);
  expect(documentsIn(read('out/.._web-mutated.yaml')).map(({ metadata }) => metadata.labels)).toEqual([
    { a: '1' },
    { a: '1', b: '2' },
  ]);
});

test('-o replaces no input, and leaves nothing behind after an error', () => {
  const { run, read, path } = workspace({
    ...files,
    'm.yaml': policy('m', addLabel({ a: '1' })),
    'old.yaml': 'kept',
    'x.yaml': 'apiVersion: v1\nkind: Pod\nspec: [',
  });
  symlinkSync('r.yaml', path('link.yaml'));
  expect(run('apply m.yaml -r link.yaml -o r.yaml').stderr).toContain('r.yaml is an input');
  symlinkSync('.', path('folder.yaml'));
  expect(run('apply m.yaml -r r.yaml -o folder.yaml').stderr).toContain('not a plain file');
  expect(run('apply m.yaml -r r.yaml,x.yaml -o old.yaml').status).toBe(2);
  expect([read('r.yaml'), read('old.yaml')]).toEqual([toText(files['r.yaml']), 'kept']);
  expect(readdirSync(path('.')).filter((name) => name.startsWith('.'))).toEqual([]);
});

test('--stdin prints every manifest once, and nothing else', () => {
  const rule = addLabel({ a: '{{ team }}' });
  const { run } = workspace({ 'p.yaml': policy('m', rule, { names: ['bad'] }) });
  const { stdout } = run('apply p.yaml -r - -i --set team=shop', toText(files['r.yaml']));
  expect(documentsIn(stdout).map(({ metadata }) => metadata.labels)).toEqual([undefined, { a: 'shop' }]);
});

test('--audit-warn spares only what would not deny', () => {
  const { run } = workspace({ ...files, 'audit.yaml': policy('audit', noLatest('Audit')) });
  expect(run('apply audit.yaml -r r.yaml --audit-warn --warn-exit-code 3').status).toBe(3);
  expect(run('apply audit.yaml p.yaml -r r.yaml --audit-warn -t').stdout).toContain('fail: 1, warn: 1');
});

test('a baseline excuses only what it holds', () => {
  const { run, write } = workspace({ ...files, 'new.yaml': pod('worse', 'b:latest') });
  write('base.json', run('apply p.yaml -r r.yaml --output-format json').stdout);
  const { status, stdout, stderr } = run('apply p.yaml -r r.yaml -r new.yaml --baseline base.json');
  expect([status, stderr]).toEqual([1, '1 new violation, and 1 in the baseline\n']);
  expect(stdout.match(/Pod\/\w+/g)).toEqual(['Pod/worse']);
});

test('generated exceptions exempt the violations, in both languages', () => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
  const spec = { matchConstraints: { resourceRules }, validations: [{ expression: "object.metadata.name != 'bad'" }] };
  const { run, write } = workspace({
    ...files,
    'c.yaml': { apiVersion: 'policies.kyverno.io/v1', kind: 'ValidatingPolicy', metadata: { name: 'cel' }, spec },
  });
  write('e.yaml', run('apply p.yaml c.yaml -r r.yaml --generate-exceptions').stdout);
  expect(run('apply p.yaml c.yaml -r r.yaml -e e.yaml').stdout).toContain(
    'pass: 2, fail: 0, warn: 0, error: 0, skip: 2',
  );
});

test('explain shows the clause that did not match and the values of a precondition', () => {
  const preconditions = { all: [{ key: '{{ request.object.metadata.name }}', operator: 'Equals', value: 'bad' }] };
  const { stdout } = workspace({
    ...files,
    'p.yaml': [policy('a', { preconditions, ...noLatest() }), policy('b', noLatest(), { names: ['other'] })],
  }).run('explain p.yaml -r r.yaml');
  expect(stdout).toMatch(/a\/check: skip[^]*no +precondition.*\n.*name }} = "good"/);
  expect(stdout).toMatch(/b\/check: not matched[^]*no +match: names/);
  expect(stdout).toMatch(/a\/check: fail[^]*found "a:latest", wanted "!\*:latest"/);
});

test('diff tells blocking from reporting, and shows changed mutations', () => {
  const { run } = workspace({
    ...files,
    'old.yaml': [policy('pinned', noLatest('Audit')), policy('m', addLabel({ a: '1' }), { names: ['good'] })],
    'new.yaml': [policy('pinned', noLatest()), policy('m', addLabel({ a: '2' }), { names: ['good'] })],
  });
  const { status, stdout } = run('diff old.yaml new.yaml -r r.yaml --output-format json');
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject([
    { change: 'mutated differently', resource: 'default/Pod/good', details: ['metadata.labels.a: was "1", now "2"'] },
    { change: 'newly blocked', resource: 'default/Pod/bad', file: 'r.yaml', line: 10 },
  ]);
  expect(run('diff new.yaml old.yaml -r r.yaml').stdout).toContain('newly allowed: default/Pod/bad');
  expect(run('diff new.yaml new.yaml -r r.yaml')).toMatchObject({ status: 0, stdout: '2 resources: no change\n' });
});

test("a Secret's data stays out of violations and differences", () => {
  const kinds = { kinds: ['Secret'] };
  const { run } = workspace({
    'p.yaml': policy('p', { validate: { pattern: { stringData: { key: 'a*' } } } }, kinds),
    'm.yaml': policy('m', { mutate: { patchStrategicMerge: { stringData: { key: 'other' } } } }, kinds),
    'r.yaml': { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { key: 'hunter2' } },
  });
  for (const line of ['apply p.yaml', 'apply p.yaml --output-format github', 'diff p.yaml m.yaml']) {
    const { stdout } = run(`${line} -r r.yaml`);
    expect(stdout).toContain('"(hidden)"');
    expect(stdout).not.toContain('hunter2');
  }
});

test('completion offers commands, flags and their values', () => {
  const { run } = workspace();
  expect(run('completion bash -- thyra ap').stdout).toBe('apply\n');
  expect(run('completion bash -- thyra create test --fo').stdout).toBe('--force\n');
  expect(run('completion bash -- thyra test -o j').stdout).toBe('json\njunit\n');
});
