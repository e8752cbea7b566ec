// The files that a migration is about, and the changes that it makes to them. Every path here is that of an input, as
// if the migration were made in place. Only `write` knows of the output folder.
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import {
  diskReader,
  filesRead,
  identityOf,
  isUrl,
  localPath,
  onFile,
  readSource,
  readSources,
} from '../../io/files/read.ts';
import { refuse } from '../../offline/input/input-error.ts';
import type { FileReader, Source } from '../../offline/input/source.ts';

const UNCOPIED = ['.git', 'node_modules'];

export class PolicyRepository {
  /** The folder that holds all the inputs. */
  readonly root: string;
  /** Every file that comes along, by its absolute path. */
  readonly files = new Set<string>();
  /** The files that were named one by one, as opposed to found in a folder. */
  readonly named = new Set<string>();
  readonly #sources = new Map<string, Source>();
  /** Null stands for a file that is left out. */
  readonly #changes = new Map<string, string | null>();

  private constructor(root: string) {
    this.root = root;
  }

  /** The output folder is not read, even if it lies within an input. */
  static async open(paths: readonly string[], output: string | undefined): Promise<PolicyRepository> {
    const isStream = (path: string): boolean => path === '-' || (isUrl(path) && /\.(?:ya?ml|json)$/i.test(path));
    const local = await Promise.all(paths.filter((path) => !isStream(path)).map((path) => localPath(path, {})));
    const isFolder = (path: string): boolean => onFile(path, () => statSync(path).isDirectory());
    const repository = new PolicyRepository(
      commonFolder(local.map((path) => resolve(isFolder(path) ? path : dirname(path)))),
    );
    for (const path of local) {
      if (isFolder(path)) repository.#addFolder(resolve(path), output && resolve(output));
      else repository.#addNamed(resolve(path), readSource(path));
    }
    for (const source of await readSources(paths.filter(isStream))) {
      const file = join(repository.root, isUrl(source.file) ? basename(source.file) : 'policies.yaml');
      if (repository.files.has(file)) refuse(`${source.file} would be written to the same place as ${file}`);
      repository.#addNamed(file, source);
      repository.#changes.set(file, source.text);
    }
    return repository;
  }

  #addNamed(file: string, source: Source): void {
    this.files.add(file);
    this.named.add(file);
    this.#sources.set(file, source);
  }

  #addFolder(folder: string, output: string | undefined): void {
    for (const entry of onFile(folder, () => readdirSync(folder, { withFileTypes: true }))) {
      const path = join(folder, entry.name);
      if (UNCOPIED.includes(entry.name) || path === output) continue;
      if (entry.isDirectory()) this.#addFolder(path, output);
      else if (entry.isFile() || entry.isSymbolicLink()) this.files.add(path);
    }
  }

  holds(path: string): boolean {
    return isWithin(this.root, path);
  }

  /** Brings along a file or folder that a test suite needs, if it lies under the root. */
  include(path: string): void {
    if (!this.holds(path) || !existsSync(path)) return;
    if (statSync(path).isDirectory()) this.#addFolder(path, undefined);
    else this.files.add(path);
  }

  /** The file as it was before any change. Throws an InputError. */
  source(file: string): Source {
    const source = this.#sources.get(file) ?? { ...readSource(shown(file)), inFolder: true };
    this.#sources.set(file, source);
    return source;
  }

  /** The text of each file that has been read. */
  texts(): [file: string, text: string][] {
    return [...this.#sources].map(([file, { text }]) => [file, text]);
  }

  change(file: string, text: string | null): void {
    this.files.add(file);
    this.#changes.set(file, text);
  }

  /** A path in `folder` that no file has yet. */
  freePath(folder: string, name: string): string {
    const isTaken = (path: string): boolean => this.files.has(path) || existsSync(path);
    let path = join(folder, name);
    for (let count = 2; isTaken(path); count++) path = join(folder, name.replace(/(?=\.\w+$)/, `-${count}`));
    return path;
  }

  isChanged(file: string): boolean {
    return this.#changes.has(file);
  }

  /** Reads files as they will be after the migration, with some `drafts` besides. */
  reader(drafts: ReadonlyMap<string, string> = new Map()): FileReader {
    const changed = (path: string): string | undefined =>
      drafts.get(resolve(path)) ?? this.#changes.get(resolve(path)) ?? undefined;
    return {
      beside: diskReader.beside,
      async read(path) {
        const text = changed(path);
        if (text !== undefined) return [{ file: path, text }];
        return (await diskReader.read(path)).map((source) => ({
          ...source,
          text: changed(source.file) ?? source.text,
        }));
      },
    };
  }

  /** Gives the path to write a file to. Without an output folder it stays where it is. */
  placeOf(file: string, output: string | undefined): string {
    return output === undefined ? file : resolve(output, relative(this.root, file));
  }

  /** With an output folder, nothing at all is written if any file would replace an input. */
  write(output: string | undefined): void {
    const files = output === undefined ? [...this.#changes.keys()] : [...this.files];
    for (const place of output === undefined ? [] : files.map((file) => this.placeOf(file, output))) {
      const isInput = this.files.has(place) && existsSync(place);
      if (isInput || filesRead.has(onFile(place, () => identityOf(place)) ?? ''))
        refuse(
          `${shown(place)} is an input, and would be overwritten: choose another folder for -o, or use --in-place`,
        );
    }
    for (const file of files) {
      const [place, text] = [this.placeOf(file, output), this.#changes.get(file)];
      onFile(place, () => {
        mkdirSync(dirname(place), { recursive: true });
        // A link that an earlier run copied must not be written through.
        if (output !== undefined || text === null) rmSync(place, { force: true });
        if (text === undefined) cpSync(file, place, { verbatimSymlinks: true });
        else if (text !== null) writeFileSync(place, text);
      });
    }
  }
}

/** A path as the user would write it. */
export function shown(file: string): string {
  return isWithin(process.cwd(), file) ? relative(process.cwd(), file) : file;
}

function isWithin(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return !/^\.\.(?:$|[/\\])/.test(steps) && !isAbsolute(steps);
}

function commonFolder(folders: readonly string[]): string {
  let root = folders[0] ?? process.cwd();
  while (root !== dirname(root) && !folders.every((folder) => isWithin(root, folder))) root = dirname(root);
  return root;
}
