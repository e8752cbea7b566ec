// Builds the package. With --quick, only the command line and the library's code.
import { execFileSync, execSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import loader from '../bin/load.js';

// Finding the files of these would take longer than a small run does.
const BUNDLED = ['@noble/hashes', 'commander', 'fastest-levenshtein', 'ipaddr.js', 'lru-cache', 'p-limit'];

/** Between them they reach the code that usual runs need, so that it is saved compiled. */
const WARM_UPS = [
  // This is first, so that the libraries are left compiled for the quick commands, which have other flags of V8.
  'lint examples/policies',
  'apply examples/policies scripts/warm-up/classic.yaml -r examples/manifests --policy-report --output-format json',
  'test scripts/warm-up',
];

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

async function bundle(options) {
  const common = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning', write: false };
  return (await build({ ...common, ...options })).outputFiles[0].text;
}

/** One script, whose modules still run only when they are imported. bin/load.js says why it is not an ES module. */
async function writeScript(name, options) {
  const code = await bundle({
    format: 'cjs',
    banner: { js: '(function (require, module, moduleUrl) {' },
    footer: { js: '})' },
    minifyWhitespace: true,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    ...options,
  });
  const [foreign] = /.{0,40}\P{ASCII}/u.exec(code) ?? [];
  if (foreign) throw new Error(`${name} must be ASCII; use an escape in: ${foreign}`);
  writeFileSync(loader.fileOf(name), code);
  writeFileSync(loader.fileOf(name) + loader.CACHE_ENDING, '');
}

/** `only` names the one command that it holds. */
function writeCommandLine(name, only) {
  const otherCommands = {
    name: 'other-commands',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\.\/commands\// }, ({ path, kind }) =>
        kind === 'dynamic-import' && path !== `./commands/${only}.ts` ? { external: true } : undefined,
      ),
  };
  const external = Object.keys(dependencies).filter((dependency) => !BUNDLED.includes(dependency));
  const options = { entryPoints: ['src/cli/main.ts'], external, plugins: only ? [otherCommands] : [] };
  return writeScript(name, options);
}

async function writeLibrary() {
  const code = await bundle({ entryPoints: ['src/index.ts'], format: 'esm', packages: 'external' });
  writeFileSync('dist/index.js', code);
}

/** The HTML report holds these within itself. */
function writeReportPage() {
  return build({
    entryPoints: ['report-page/main.ts', 'report-page/style.css', 'report-page/body.html'],
    outdir: 'dist/report-page',
    bundle: true,
    minify: true,
    target: 'es2023',
    loader: { '.html': 'copy' },
    logLevel: 'warning',
  });
}

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');

await Promise.all([
  writeLibrary(),
  writeReportPage(),
  writeCommandLine('cli'),
  ...loader.QUICK_COMMANDS.map((command) => writeCommandLine(command, command)),
  ...loader.LIBRARIES.map((name) =>
    writeScript(name, { stdin: { contents: `export * from '${name}'`, resolveDir: '.' } }),
  ),
]);

for (const words of WARM_UPS)
  execFileSync(process.execPath, ['scripts/write-code-cache.js', ...words.split(' ')], { stdio: 'pipe' });

if (!process.argv.includes('--quick')) {
  await import('./build-playground.js');
  execSync('node bin/thyra.js install --crds-only > charts/thyra/crds.yaml');
  execSync('npx --no-install tsc --noCheck', { stdio: 'inherit' });
}
