// Compiling the command line takes longer than most runs of it. Node 20 can reuse compiled code only for a script,
// so the build saves that code beside the bundle. V8 ignores it if another version of V8 wrote it.
// This folder is CommonJS, since starting the loader of ES modules is a tenth of a small run.
const { readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { Script } = require('node:vm');

const BUNDLE = join(__dirname, '../dist/cli.cjs');

exports.CODE_CACHE = join(__dirname, '../dist/cli.cache');

exports.load = (cachedData) => {
  const script = new Script(readFileSync(BUNDLE, 'utf8'), { filename: BUNDLE, cachedData });
  script.runInThisContext()(createRequire(BUNDLE), pathToFileURL(BUNDLE).href);
  return script;
};
