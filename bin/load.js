// Compiling the command line takes longer than most runs of it. Node 20 can reuse compiled code only for a script,
// so the build saves that code beside each one. V8 ignores it if another version of V8 wrote it.
// This folder is CommonJS, since starting the loader of ES modules is a tenth of a small run.
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { Script } = require('node:vm');

/** Each has a script that leaves the other commands out. */
const QUICK_COMMANDS = ['apply', 'test'];

/** Each has a script of its own, since most runs need none of them. */
const LIBRARIES = ['cborg', 'croner', 'fflate', 'js-yaml', 'lossless-json', 're2js', 'yaml'];

/** Imported on the way to every run, and seldom used. */
const SELDOM_USED = ['node:child_process', 'node:dns/promises', 'node:fs/promises', 'node:os', 'node:stream/consumers'];

const fileOf = (name) => join(__dirname, '../dist', `${name}.cjs`);
const loaded = new Map();

const CACHE_ENDING = '.cache';

function load(name) {
  if (!loaded.has(name)) {
    const filename = fileOf(name);
    // The build checks that it is ASCII, which is quicker to read this way.
    const source = readFileSync(filename, 'latin1');
    const script = new Script(source, { filename, cachedData: readFileSync(filename + CACHE_ENDING) });
    const module = { exports: {} };
    script.runInThisContext()(requireOnUse, module, pathToFileURL(filename).href);
    loaded.set(name, { script, cacheFile: filename + CACHE_ENDING, exports: module.exports });
  }
  return loaded.get(name).exports;
}

function requireOnUse(name) {
  const obtain = LIBRARIES.includes(name) ? load : SELDOM_USED.includes(name) ? require : undefined;
  if (!obtain) return require(name);
  return new Proxy({}, { get: (_, key) => obtain(name)[key], ownKeys: () => Object.keys(obtain(name)) });
}

/**
 * Node 20 has only a slow optimizer, whose threads take the cores from a run of a second. Its code comes in time to help
 * if it inlines nothing and takes only the hotter functions. Saved code fits only the flags that it was made under, so
 * these are set after Node has loaded the modules of its own that every run needs.
 */
function optimizeLess() {
  if (!process.version.startsWith('v20.')) return;
  const { setFlagsFromString } = require('node:v8');
  require('node:perf_hooks');
  setFlagsFromString('--no-turbo-inlining --interrupt-budget=130000');
}

function run(command) {
  if (!QUICK_COMMANDS.includes(command)) return load('cli');
  optimizeLess();
  return load(command);
}

module.exports = { QUICK_COMMANDS, LIBRARIES, CACHE_ENDING, fileOf, loaded, run };
