import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { takeTurn } from './pause.ts';

interface Manifest {
  readonly type?: string;
  readonly exports?: unknown;
  readonly dependencies?: Record<string, string>;
}

const loading = new Map<string, Promise<void>>();

/**
 * Node loads a library with all that it depends on at once, which can take 200 ms. This loads one package in each turn,
 * dependencies first, so that the import which follows finds them ready.
 */
export function loadInTurns(library: string): Promise<void> {
  const loaded = loading.get(library) ?? loadPackage(library, import.meta.url, new Set());
  loading.set(library, loaded);
  return loaded;
}

async function loadPackage(name: string, importer: string, seen: Set<string>): Promise<void> {
  const require = createRequire(importer);
  const manifests = require.resolve.paths(name)?.map((folder) => join(folder, name, 'package.json'));
  const manifest = manifests?.find(existsSync);
  if (!manifest || seen.has(manifest)) return;
  seen.add(manifest);
  const { type, exports = {}, dependencies = {} } = require(manifest) as Manifest;
  // A library imports an ES module only on demand. Below such a one may lie a polyfill that replaces Node's globals.
  if (type === 'module' && !JSON.stringify(exports).includes('"require"')) return;
  for (const dependency of Object.keys(dependencies)) await loadPackage(dependency, realpathSync(manifest), seen);
  await takeTurn();
  try {
    require(name);
  } catch {
    // Some packages have no main module. A real fault shows again in the import that follows.
  }
}
