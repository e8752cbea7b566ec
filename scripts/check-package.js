// Installs the last commit's package outside the checkout, from a tarball and from a git URL, and uses its command and library.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const PROGRAM = `
import { compile, evaluate, noPorts, type AdmissionRequest } from 'thyra';
const rule = { name: 'none', match: { resources: { kinds: ['Pod'] } }, validate: { deny: {} } };
const value = { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name: 'closed' }, spec: { rules: [rule] } };
const admission: AdmissionRequest = {
  uid: '1',
  kind: { group: '', version: 'v1', kind: 'Pod' },
  resource: { group: '', version: 'v1', resource: 'pods' },
  operation: 'CREATE',
  userInfo: {},
  object: { apiVersion: 'v1', kind: 'Pod' },
};
const { results } = await evaluate(compile([{ value }]), { admission }, noPorts);
if (results[0]?.outcome.status !== 'fail') throw new Error('the library gave the wrong result');
`;

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8' });

function tryInstalled(folder, source) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{"type": "module", "private": true}');
  writeFileSync(join(folder, 'use.ts'), PROGRAM);
  copyFileSync('examples/check.ts', join(folder, 'check.ts'));
  run(folder, 'npm', 'install', '--prefer-offline', source);
  run(folder, resolve('node_modules/.bin/tsc'), '--strict', '--module', 'nodenext', 'use.ts', 'check.ts');
  if (!run(folder, process.execPath, 'check.js').includes('denied'))
    throw new Error('the example gave the wrong result');
  run(folder, process.execPath, 'use.js');
  const args = ['apply', resolve('examples/policies'), '-r', resolve('examples/manifests/web.yaml')];
  const output = run(folder, join(folder, 'node_modules/.bin/thyra'), ...args);
  if (!/pass: [1-9]\d*, fail: 0/.test(output)) throw new Error(`the command gave the wrong result:\n${output}`);
}

const scratch = mkdtempSync(join(tmpdir(), 'thyra-package-'));
try {
  // Packing builds again, so it is done in a clone, and tests can use this folder's build meanwhile.
  const clone = join(scratch, 'clone');
  run('.', 'git', 'clone', '--quiet', '.', clone);
  symlinkSync(resolve('node_modules'), join(clone, 'node_modules'));
  const tarball = run(clone, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1);
  tryInstalled(join(scratch, 'from-tarball'), join(scratch, tarball));
  tryInstalled(join(scratch, 'from-git'), `git+${pathToFileURL(resolve('.'))}`);
  console.log('The package works when installed from a tarball and from git.');
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
