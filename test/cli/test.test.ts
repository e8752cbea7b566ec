import { spawn } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { addLabel, denyIf, noLatest, pod, policy, THYRA, workspace } from './workspace.ts';

const expecting = (result, name, more = {}) => ({
  policy: 'pinned',
  rule: 'check',
  resources: [name],
  result,
  ...more,
});
const suite = (...results) => ({ policies: ['../p.yaml'], resources: ['../r.yaml'], results });
const files = {
  'p.yaml': policy('pinned', noLatest()),
  'r.yaml': [pod('good', 'a:1'), pod('bad', 'a:latest')],
  '.kyverno-test/kyverno-test.yaml': suite(expecting('pass', 'good'), expecting('fail', 'bad')),
};

test('a suite fails once its check is disabled', () => {
  const { run, write, read } = workspace(files);
  expect(run('test .')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('2 tests passed and 0 tests failed'),
  });
  write('p.yaml', read('p.yaml').replace('!*:latest', '*'));
  const { status, stdout } = run('test . -o json --fail-only');
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toEqual([
    {
      ID: 1,
      POLICY: 'pinned',
      RULE: 'check',
      RESOURCE: 'v1/Pod/default/bad',
      RESULT: 'Fail',
      REASON: 'Want fail, got pass',
    },
  ]);
});

test.each([
  [expecting('fail', 'bad', { rule: 'chek' }), 'did you mean "check"'],
  [expecting('skip', 'bad', { rule: 'chek' }), 'did you mean "check"'],
  [expecting('fail', 'badd'), 'there is no resource badd'],
  [expecting('pass', 'settings'), 'does not match this resource'],
])('an expectation that checked nothing fails: %#', (expectation, cause) => {
  const resources = [...files['r.yaml'], { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }];
  const { run } = workspace({ ...files, 'r.yaml': resources, 't/kyverno-test.yaml': suite(expectation) });
  const { status, stderr } = run('test t');
  expect([status, stderr]).toEqual([1, expect.stringMatching(/yaml:6:3: error: .*checked nothing/)]);
  expect(stderr).toContain(cause);
});

test('a name that also fits a resource of another kind has still checked something', () => {
  const resources = [...files['r.yaml'], { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'bad' } }];
  expect(workspace({ ...files, 'r.yaml': resources }).run('test .').status).toBe(0);
});

test('skip says that a rule leaves a resource alone, except under --strict', () => {
  const elsewhere = policy('pinned', noLatest(), { namespaces: ['shop'] });
  const { run } = workspace({ ...files, 'p.yaml': elsewhere, 't/kyverno-test.yaml': suite(expecting('skip', 'bad')) });
  expect(run('test t').status).toBe(0);
  expect(run('test t --strict -o junit')).toMatchObject({ status: 1, stdout: expect.stringContaining('failures="1"') });
});

test('a suite that cannot be read is status 2, and the others still run', () => {
  const { run } = workspace({ ...files, 't/kyverno-test.yaml': { ...suite(), resluts: [] } });
  const { status, stdout, stderr } = run('test . -t resource=goo*');
  expect(status).toBe(2);
  expect(stderr).toContain('did you mean "results"');
  expect(stdout).toContain('1 tests passed and 1 tests failed');
});

test('a selector finds a resource however an expectation names it, and moves no expectation to another', () => {
  const byType = (result, name) => expecting(result, name, { resources: [], resourceSpecs: [{ version: 'v1', name }] });
  const all = suite(byType('pass', 'good'), byType('fail', 'bad'), expecting('fail', 'default/bad'));
  const { run } = workspace({ ...files, 't/kyverno-test.yaml': all });
  for (const name of ['bad', 'default/bad']) {
    expect(run(`test t --strict -t resource=${name}`).stdout).toContain('2 tests passed and 0 tests failed');
  }
});

test('a resource that patchedResources lacks fails, and a wrong result is named too', () => {
  const { status, stderr } = workspace({
    ...files,
    'p.yaml': policy('pinned', addLabel({ a: 'b' })),
    't/other.yaml': pod('other', 'a:1'),
    't/kyverno-test.yaml': suite(expecting('skip', 'good', { patchedResources: 'other.yaml' })),
  }).run('test t');
  expect([status, stderr]).toEqual([
    1,
    expect.stringContaining('does not hold v1/Pod/default/good. Want skip, got pass'),
  ]);
});

test('the later documents of a values file get a warning', () => {
  const { run } = workspace({
    ...files,
    'v.yaml': [{ globalValues: { a: 1 } }, { globalValues: { b: 2 } }],
    't/kyverno-test.yaml': { ...suite(expecting('pass', 'good')), variables: '../v.yaml' },
  });
  for (const line of ['test t', 'apply p.yaml -r r.yaml -f v.yaml']) {
    expect(run(line).stderr).toContain('warning: only the first document of v.yaml is used');
  }
});

test('coverage names what went only one way', () => {
  const preconditions = { all: [{ key: '{{ request.operation }}', operator: 'Equals', value: 'CREATE' }] };
  const { run, read } = workspace({
    ...files,
    'p.yaml': policy('pinned', { preconditions, ...denyIf('{{ request.name }}', 'Equals', 'bad') }),
  });
  const { stdout } = run('test . --coverage --lcov lcov.info');
  expect(stdout).toMatch(/p.yaml:16 .* spec.rules\[0\].preconditions.all\[0\] │ false /);
  expect(stdout).toContain('1 of 1 rules and 1 of 2 conditions');
  expect(read('lcov.info')).toMatch(/^SF:p.yaml\n[^]*BRDA:16,1,0,2\nBRDA:16,1,1,0\n[^]*BRF:6\nBRH:5\n/);
});

test('create test writes a suite that passes, and that notices a change', () => {
  const generate = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    name: '{{ request.name }}',
    namespace: 'default',
    data: { data: { a: 'b' } },
  };
  const { run, write, read } = workspace({
    'p.yaml': [
      policy('pinned', noLatest()),
      policy('label', addLabel({ team: 'shop' })),
      policy('make', { generate }, { names: ['good'] }),
    ],
    'r.yaml': [...files['r.yaml'], pod('bad', 'a:1', { namespace: 'other' })],
  });
  expect(run('create test -p p.yaml -r r.yaml -o t').status).toBe(0);
  expect(run('test t --strict').stdout).toContain('7 tests passed and 0 tests failed');
  expect(run('create test -p p.yaml -r r.yaml -o t').stderr).toContain('exists');
  write('p.yaml', read('p.yaml').replace('team: shop', 'team: search'));
  expect(run('test t').stderr).toContain('metadata.labels.team: want "shop", got "search"');
});

test('--watch runs again when a policy outside the folder changes', async () => {
  const { folder, write } = workspace(files);
  const child = spawn(process.execPath, [THYRA, 'test', '.kyverno-test', '--watch'], { cwd: folder });
  onTestFinished(() => void child.kill());
  let printed = '';
  child.stdout.on('data', (text) => (printed += text));
  await vi.waitFor(() => expect(printed).toContain('0 tests failed'), { timeout: 30_000 });
  write('p.yaml', policy('pinned', denyIf('a', 'Equals', 'b')));
  await vi.waitFor(() => expect(printed).toContain('1 tests failed'), { timeout: 30_000 });
});

test('coverage names the policies that have no suite, and holds them against a threshold', () => {
  const { run, write } = workspace(files);
  expect(run('test . --coverage-threshold 100').status).toBe(0);
  write('more/q.yaml', policy('forgotten', noLatest()));
  write('chart/templates/pod.yaml', 'kind: {{ .Values.kind }\n');
  const { status, stdout, stderr } = run('test . --coverage-threshold 51');
  expect(stdout).toMatch(/NO SUITE.*\n.*\n.*forgotten .*more\/q.yaml/);
  expect(stdout).not.toMatch(/pinned .*p\.yaml/);
  expect([status, stderr]).toEqual([1, expect.stringContaining('coverage is 50%, below the threshold of 51%')]);
  expect(run('test . --coverage-threshold 50').status).toBe(0);

  write('beside.yaml', policy('beside', noLatest()));
  expect(run('test .kyverno-test --coverage').stdout).toContain('beside.yaml');
});

test('a rule may read a variable that only the values give, and no other', () => {
  const rule = denyIf('{{ team.name }}', 'Equals', 'shop');
  const giving = (name) => ({
    ...suite(expecting('fail', 'good')),
    values: { policies: [{ name: 'pinned', rules: [{ name: 'check', values: { [name]: 'shop' } }] }] },
  });
  const { run } = workspace({
    ...files,
    'p.yaml': policy('pinned', rule),
    'given/kyverno-test.yaml': giving('team.name'),
    'other/kyverno-test.yaml': giving('teams.name'),
  });
  expect(run('test given')).toMatchObject({ status: 0, stdout: expect.stringContaining('1 test') });
  expect(run('test other')).toMatchObject({ status: 2, stderr: expect.stringContaining('team is not defined') });
});

test.each(['test . -f none.yaml', 'test empty', 'test . -t resource=none'])('%s finds no tests, and fails', (line) => {
  const { run } = workspace({ ...files, 'empty/kyverno-test.yaml': suite() });
  expect(run(line)).toMatchObject({ status: 2, stderr: expect.stringContaining('no tests found') });
});

test('an empty suite fails beside one that has tests, which still runs', () => {
  const { run } = workspace({ ...files, 'empty/kyverno-test.yaml': suite() });
  expect(run('test .')).toMatchObject({
    status: 2,
    stdout: expect.stringContaining('2 tests passed and 1 tests failed'),
    stderr: expect.stringMatching(/empty\/kyverno-test.yaml:\d+:\d+: error: .*no results or checks/),
  });
  expect(run('test . -t resource=good').status).toBe(0);
});
