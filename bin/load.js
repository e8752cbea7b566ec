// Compiling the command line takes longer than most runs of it. Node 20 can reuse compiled code only for a script,
// so the build saves that code beside each one. V8 ignores it if another version of V8 wrote it.
// This folder is CommonJS, since starting the loader of ES modules is a tenth of a small run.
const { readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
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
const requireInstalled = createRequire(fileOf('cli'));
const loaded = new Map();

/** Saved code fits only the flags of V8 that it was made under, and the quick commands have their own. */
const CACHES = { quick: '.quick.cache', other: '.cache' };
let cache = CACHES.other;

function load(name) {
  if (!loaded.has(name)) {
    const filename = fileOf(name);
    // The build checks that it is ASCII, which is quicker to read this way.
    const source = readFileSync(filename, 'latin1');
    const script = new Script(source, { filename, cachedData: readFileSync(filename + cache) });
    const module = { exports: {} };
    script.runInThisContext()(requireOnUse, module, pathToFileURL(filename).href);
    loaded.set(name, { script, cacheFile: filename + cache, exports: module.exports });
  }
  return loaded.get(name).exports;
}

function requireOnUse(name) {
  const obtain = LIBRARIES.includes(name) ? load : SELDOM_USED.includes(name) ? requireInstalled : undefined;
  if (!obtain) return requireInstalled(name);
  return new Proxy({}, { get: (_, key) => obtain(name)[key], ownKeys: () => Object.keys(obtain(name)) });
}

function run(command) {
  if (!QUICK_COMMANDS.includes(command)) return load('cli');
  // Node 20 has only the slow optimizer, and without inlining its code arrives in time to help a run of seconds.
  if (process.version.startsWith('v20.')) require('node:v8').setFlagsFromString('--no-turbo-inlining');
  cache = CACHES.quick;
  return load(command);
}

module.exports = { QUICK_COMMANDS, LIBRARIES, CACHES, fileOf, loaded, run };
