import { spawnSync } from 'node:child_process';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';

const install = (...flags) =>
  spawnSync(process.execPath, ['bin/thyra.js', 'install', ...flags], { encoding: 'utf8', maxBuffer: 1 << 24 });
const kindsOf = (...flags) => new Set(loadAll(install(...flags).stdout).map(({ kind }) => kind));

test('--crds-only prints nothing else, and --shadow prints no CRD', () => {
  expect([...kindsOf('--crds-only')]).toEqual(['CustomResourceDefinition']);
  const shadow = kindsOf('--shadow');
  expect(shadow).toContain('Deployment');
  expect(shadow).not.toContain('CustomResourceDefinition');
});

test.each([
  [['--shadow', '--name=kyverno'], "Kyverno's own objects"],
  [['--shadow', '--crds-only'], 'cannot be used with'],
  [[`--name=${'a'.repeat(52)}`], 'at most 51'],
  [['--image='], 'image reference'],
])('%j is refused', (flags, reason) => {
  expect(install(...flags)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(reason) });
});
