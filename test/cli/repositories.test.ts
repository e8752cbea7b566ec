import { expect, test } from 'vitest';
import { addLabel, noLatest, pod, policy, toText, workspace } from './workspace.ts';

const annotations = { 'policies.kyverno.io/severity': 'high' };
const forShop = {
  ...policy('pinned', noLatest(), { namespaces: ['shop'] }),
  metadata: { name: 'pinned', annotations },
};
const helmOutput = `---\n# Source: web/templates/pod.yaml\n${toText(pod('web', 'a:latest'))}`;
const sarifOf = ({ stdout }) => JSON.parse(stdout).runs[0];
const placeOf = ({ locations: [{ physicalLocation }] }) =>
  `${physicalLocation.artifactLocation.uri}:${physicalLocation.region.startLine}`;

test("Helm's piped output is judged in the given namespace, and findings name its templates", () => {
  const { run, write } = workspace({ 'p.yaml': forShop });
  const line = 'apply p.yaml -r - -n shop --output-format sarif';
  const { results, tool } = sarifOf(run(line, helmOutput));
  expect(results.map(placeOf)).toEqual(['web/templates/pod.yaml:1']);
  expect(tool.driver.rules[0].properties).toEqual({ severity: 'high', tags: ['security'], 'security-severity': '8.0' });
  write(
    'charts/web/templates/pod.yaml',
    `{{- if .Values.on }}\n${toText(pod('web', 'IMAGE')).replace('IMAGE', '{{ .Values.image }}')}{{- end }}\n`,
  );
  expect(sarifOf(run(line, helmOutput)).results.map(placeOf)).toEqual(['charts/web/templates/pod.yaml:9']);
});

test('in SARIF, other piped findings go on their rule and stay apart', () => {
  const piped = toText([pod('a', 'a:latest'), pod('b', 'a:latest')]);
  const { results } = sarifOf(
    workspace({ 'p.yaml': forShop }).run('apply p.yaml -r - -n shop --output-format sarif', piped),
  );
  expect(results.map(placeOf)).toEqual(['p.yaml:10', 'p.yaml:10']);
  expect(results[0].partialFingerprints).not.toEqual(results[1].partialFingerprints);
});

test('every unreadable file is named', () => {
  const broken = (value) => `${toText(value)}status: "open\n`;
  const { run } = workspace({
    'good.yaml': forShop,
    'ps/a.yaml': broken(forShop),
    'ps/b.yaml': broken(forShop),
    'rs/a.yaml': broken(pod('a', 'a:1')),
    'rs/b.yaml': pod('b', 'a:1'),
    'rs/c.yaml': broken(pod('c', 'a:1')),
    'latin.yaml': Buffer.from([0xff, 0xfe, 0xfd]),
  });
  const named = (line) => {
    const { status, stderr } = run(line);
    return [status, ...stderr.match(/^[\w/.]+(?=[:\d]*: error)/gm)];
  };
  expect(named('apply good.yaml -r rs')).toEqual([2, 'rs/a.yaml', 'rs/c.yaml']);
  expect(named('apply ps -r gone.yaml -r latin.yaml -r rs')).toEqual([
    2,
    'ps/a.yaml',
    'ps/b.yaml',
    'gone.yaml',
    'latin.yaml',
    'rs/a.yaml',
    'rs/c.yaml',
  ]);
  expect(named('lint ps gone.yaml')).toEqual([2, 'ps/a.yaml', 'ps/b.yaml', 'gone.yaml']);
});

test('a misspelt kind of a manifest stops the run', () => {
  const { run } = workspace({ 'p.yaml': forShop, 'r.yaml': { ...pod('a', 'a:latest'), kind: 'POD' } });
  expect(run('apply p.yaml -r r.yaml')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('did you mean "Pod"'),
  });
});

test('--output-dir writes into a folder and --output-file into a file, whatever the name', () => {
  const { run, read } = workspace({ 'p.yaml': policy('label', addLabel({ a: 'b' })), 'r.yaml': pod('web', 'a:1') });
  expect(run('apply p.yaml -r r.yaml --output-dir out.yaml').status).toBe(0);
  expect(read('out.yaml/web-mutated.yaml')).toContain('a: b');
  expect(run('apply p.yaml -r r.yaml --output-file all').status).toBe(0);
  expect(read('all')).toContain('a: b');
});

test('version prints JSON', () => {
  expect(JSON.parse(workspace().run('version -o json').stdout).version).toMatch(/^\d+\.\d+\.\d+/);
});

test('a kustomization that only lists files gives just those, with their own lines', () => {
  const { run } = workspace({
    'p.yaml': forShop,
    'app/kustomization.yaml': { resources: ['../base', 'own.yaml'] },
    'app/own.yaml': pod('own', 'a:1'),
    'app/unlisted.yaml': pod('unlisted', 'a:latest'),
    'base/kustomization.yaml': { resources: ['pod.yaml'] },
    'base/pod.yaml': pod('web', 'a:latest'),
  });
  expect(run('apply p.yaml -r app -n shop').stdout).toMatch(/base\/pod.yaml:8:[^]*pass: 1, fail: 1/);
});
