// Compiling the command line takes longer than most runs of it. Node 20 can reuse compiled code only for a script,
// so the build saves that code beside the bundle. V8 ignores it if another version of V8 wrote it.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';

const BUNDLE = new URL('../dist/cli.cjs', import.meta.url);
export const CODE_CACHE = new URL('../dist/cli.cache', import.meta.url);

export function load(cachedData) {
  const source = `(function (require, moduleUrl) {${readFileSync(BUNDLE, 'utf8')}\n})`;
  const script = new Script(source, { filename: fileURLToPath(BUNDLE), cachedData });
  script.runInThisContext()(createRequire(BUNDLE), BUNDLE.href);
  return script;
}
