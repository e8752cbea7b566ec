// Bundles the source into dist/. With --release it also writes the library's type declarations.
import { execSync } from 'node:child_process';
import { globSync } from 'tinyglobby';
import { rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });

await build({
  // A worker is started by its path, so each is an entry of its own.
  entryPoints: globSync(['src/index.ts', 'src/cli/main.ts', 'src/**/*.worker.ts']),
  outbase: 'src',
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  packages: 'external',
  chunkNames: 'chunks/[name]-[hash]',
  logLevel: 'warning',
});

if (process.argv.includes('--release')) execSync('npx --no-install tsc --noCheck', { stdio: 'inherit' });
