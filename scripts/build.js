// Builds the package. With --quick, only the command line and the library's code.
import { execFileSync, execSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

// Finding the files of these would take longer than a small run does. cborg is here because it cannot be required.
const BUNDLED = [
  '@noble/hashes',
  'cborg',
  'commander',
  'croner',
  'fastest-levenshtein',
  'fflate',
  'ipaddr.js',
  'js-yaml',
  'lossless-json',
  'lru-cache',
  're2js',
  'yaml',
];

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const common = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };

rmSync('dist', { recursive: true, force: true });

await Promise.all([
  build({ ...common, entryPoints: ['src/index.ts'], outfile: 'dist/index.js', format: 'esm', packages: 'external' }),
  // One script, whose modules still run only when they are imported. bin/load.js says why it is not an ES module.
  build({
    ...common,
    entryPoints: ['src/cli/main.ts'],
    outfile: 'dist/cli.cjs',
    format: 'cjs',
    banner: { js: '(function (require, moduleUrl) {' },
    footer: { js: '})' },
    minifyWhitespace: true,
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
  }),
]);

const warmUp =
  'apply examples/policies scripts/warm-up.yaml -r examples/manifests --policy-report --output-format json';
execFileSync(process.execPath, ['scripts/write-code-cache.js', ...warmUp.split(' ')]);

if (!process.argv.includes('--quick')) {
  await import('./build-playground.js');
  execSync('node bin/thyra.js install --crds-only > charts/thyra/crds.yaml');
  execSync('npx --no-install tsc --noCheck', { stdio: 'inherit' });
}
