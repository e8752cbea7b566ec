// `node scripts/image-files.js FOLDER` gathers what the server needs of a built checkout. The image holds it as /app.
import { cpSync, existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import loader from '../bin/load.js';

/** Only `thyra prove` loads these. */
const NOT_FOR_THE_SERVER = new Set(['z3-solver']);
/** Types, source maps and manuals. Licences stay. */
const NEVER_RUN = /\.(?:[cm]?ts|map)$|^(?!licen[cs]e|notice).*\.md$|^node_modules$|^dist-(?:es|types)$/i;

const [target] = process.argv.slice(2);
if (!target) throw new Error('name the folder to write');
const modules = realpathSync('node_modules');
const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** Finds a package as Node does, or gives undefined for an optional one that is not installed. */
function locate(name, from) {
  const candidate = join(from, 'node_modules', name);
  if (existsSync(candidate)) return candidate;
  return from === dirname(modules) ? undefined : locate(name, dirname(from));
}

const packages = new Set();
function addDependencies({ dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta }, from) {
  const peers = Object.keys(peerDependencies ?? {}).filter((name) => !peerDependenciesMeta?.[name]?.optional);
  for (const name of [...Object.keys({ ...dependencies, ...optionalDependencies }), ...peers]) {
    const folder = NOT_FOR_THE_SERVER.has(name) || name.startsWith('@types/') ? undefined : locate(name, from);
    if (!folder || packages.has(folder)) continue;
    packages.add(folder);
    addDependencies(manifestOf(folder), folder);
  }
}
addDependencies(manifestOf('.'), dirname(modules));

for (const folder of packages) {
  const filter = (path) => path === folder || !NEVER_RUN.test(basename(path));
  cpSync(folder, join(target, 'node_modules', relative(modules, folder)), { recursive: true, filter });
}
const scripts = ['cli', ...loader.QUICK_COMMANDS, ...loader.LIBRARIES].map((name) => `dist/${name}.cjs`);
const compiled = scripts.map((script) => script + loader.CACHE_ENDING);
for (const path of ['package.json', 'LICENSE', 'NOTICE', 'bin', 'dist/report-page', ...scripts, ...compiled]) {
  cpSync(path, join(target, path), { recursive: true });
}
