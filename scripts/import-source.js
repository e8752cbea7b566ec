import { mkdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Imports the exports of TypeScript files, named from the root of the project, that the package does not export. */
export async function importSource(...files) {
  const root = new URL('..', import.meta.url);
  const bundle = new URL(`dist/source-${process.pid}.js`, root);
  mkdirSync(new URL('dist', root), { recursive: true });
  await build({
    stdin: { contents: files.map((file) => `export * from './${file}';`).join('\n'), resolveDir: fileURLToPath(root) },
    outfile: fileURLToPath(bundle),
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
  try {
    return await import(bundle);
  } finally {
    rmSync(bundle, { force: true });
  }
}
