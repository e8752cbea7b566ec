// Bundles playground/ into dist/playground, with the licences of the packages that it holds.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const OUTPUT = 'dist/playground';

const { metafile } = await build({
  entryPoints: {
    index: 'playground/index.html',
    icon: 'playground/icon.svg',
    style: 'playground/style.css',
    page: 'playground/page/main.ts',
    engine: 'playground/engine/analysis-worker.ts',
    converter: 'playground/engine/conversion-worker.ts',
  },
  outdir: OUTPUT,
  bundle: true,
  format: 'esm',
  target: 'es2023',
  minifyWhitespace: true,
  legalComments: 'none',
  loader: { '.html': 'copy', '.svg': 'copy', '.yaml': 'text' },
  metafile: true,
  logLevel: 'warning',
});

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file`);
  return `${name} ${version}\n\n${readFileSync(join(folder, licence), 'utf8').trim()}\n`;
}

const packages = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = ['.', ...new Set(packages.sort())].map(noticeOf);
writeFileSync(join(OUTPUT, 'licences.txt'), notices.join(`\n${'-'.repeat(80)}\n\n`));
