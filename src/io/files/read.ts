// This folder reads and writes the user's files. A path may be a file, a folder, a URL or a Git repository, and
// `inputs.ts` adds Helm charts and kustomizations.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync, type BigIntStats } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorMap } from 'node:util';
import { InputError } from '../../offline/input/input-error.ts';
import { readManifests } from '../../offline/input/manifests.ts';
import type { FileReader, Source } from '../../offline/input/source.ts';
import type { Document } from '../../policy/document.ts';
import type { RemoteOptions } from './remote.ts';

export const MAX_FILE_BYTES = 256 * 1024 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Every file that this process has read, as `identityOf` names it, so that none is written over. */
export const filesRead = new Set<string>();

export function identityOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false, bigint: true });
  return stats?.isFile() ? identify(stats) : undefined;
}

function identify({ dev, ino }: BigIntStats): string {
  return `${dev}:${ino}`;
}

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

export function isDataFile(name: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(name);
}

export function isUrl(path: string): boolean {
  return /^https?:\/\//.test(path);
}

/** Each path is a file, a folder, `-` for standard input, the URL of a file or that of a Git repository. */
export async function readSources(paths: readonly string[], remote: RemoteOptions = {}): Promise<Source[]> {
  const sources = new Map<string, Source>();
  for (const path of paths) {
    if (path === '-') {
      sources.set(path, decode('<stdin>', await buffer(process.stdin)));
    } else if (isUrl(path) && isDataFile(new URL(path).pathname)) {
      sources.set(path, decode(path, await (await import('./remote.ts')).download(path)));
    } else {
      const root = await localPath(path, remote);
      for (const file of listFiles(root, isDataFile)) {
        sources.set(join(file), { ...readSource(file), inFolder: file !== root });
      }
    }
  }
  return [...sources.values()];
}

export async function localPath(path: string, remote: RemoteOptions): Promise<string> {
  return isUrl(path) ? (await import('./remote.ts')).checkOut(path, remote) : path;
}

export const diskReader: FileReader = {
  read: (path) => readSources([path]),
  beside: (file, path) => (isUrl(path) || isAbsolute(path) ? path : join(dirname(file), path)),
};

/** Lists the wanted files beneath a folder, in order of name. If `root` is a file, it lists only that. */
export function listFiles(
  root: string,
  wanted: (name: string) => boolean,
  enters: (name: string) => boolean = (name) => !name.startsWith('.'),
): string[] {
  const visited = new Set<string>();
  const files: string[] = [];
  // `real` is the folder's path with links resolved. It is remembered, so that a loop of links ends.
  const walk = (folder: string, real: string): void => {
    if (visited.has(real)) return;
    visited.add(real);
    for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const { name } = entry;
      const isLink = entry.isSymbolicLink();
      if (!(isLink ? statSync(join(folder, name), { throwIfNoEntry: false }) : entry)?.isDirectory()) {
        if (wanted(name)) files.push(join(folder, name));
      } else if (enters(name)) {
        walk(join(folder, name), isLink ? realpathSync(join(folder, name)) : join(real, name));
      }
    }
  };
  onFile(root, () => (statSync(root).isDirectory() ? walk(root, realpathSync(root)) : files.push(root)));
  return files;
}

export function readSource(file: string): Source {
  return onFile(file, () => {
    const stats = statSync(file, { bigint: true });
    if (stats.size > MAX_FILE_BYTES) throw tooLarge(file);
    filesRead.add(identify(stats));
    return decode(file, readFileSync(file));
  });
}

/** Turns an error of the file system into one for people. */
export function onFile<T>(file: string, act: () => T): T {
  try {
    return act();
  } catch (error) {
    const { errno, path = file } = error as NodeJS.ErrnoException;
    if (errno === undefined) throw error;
    throw new InputError(`${path}: error: ${getSystemErrorMap().get(errno)?.[1]}`);
  }
}

function decode(file: string, bytes: Uint8Array): Source {
  if (bytes.length > MAX_FILE_BYTES) throw tooLarge(file);
  try {
    return { file, text: utf8.decode(bytes) };
  } catch {
    throw new InputError(`${file}: error: this is not UTF-8 text\n  fix: save it as UTF-8`);
  }
}

function tooLarge(file: string): InputError {
  return new InputError(`${file}: error: the file is larger than the limit of ${MAX_FILE_BYTES >> 20} MiB`);
}

/** Reads every manifest in some files and folders. Throws an InputError. */
export async function loadDocuments(paths: readonly string[]): Promise<Document[]> {
  return readManifests(await readSources(paths));
}
