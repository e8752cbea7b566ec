import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { refuse } from '../../offline/input/input-error.ts';
import { filesRead, identityOf, onFile } from './read.ts';

/** Files that appear whole at `commit`, or not at all. None may be a file that was read. */
export class OutputFiles {
  readonly #mode: number;
  readonly #drafts = new Map<string, string>();
  readonly #discard = (): void => {
    for (const draft of this.#drafts.values()) rmSync(draft, { force: true });
  };

  /** `mode` is that of the new files, before the umask. */
  constructor(mode = 0o666) {
    this.#mode = mode;
  }

  append(file: string, text: string): this {
    onFile(file, () => {
      const known = this.#drafts.get(file);
      if (known) return appendFileSync(known, text);
      if (filesRead.has(identityOf(file) ?? file)) refuse(`${file} is an input, and will not be written over`);
      if (existsSync(file) && !identityOf(file)) refuse(`${file} is not a plain file, and will not be replaced`);
      const draft = join(dirname(file), `.${basename(file).slice(0, 200)}.${process.pid}.${this.#drafts.size}`);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(draft, text, { flag: 'wx', mode: this.#mode });
      if (this.#drafts.size === 0) process.once('exit', this.#discard);
      this.#drafts.set(file, draft);
    });
    return this;
  }

  commit(): void {
    for (const [file, draft] of this.#drafts) onFile(file, () => renameSync(draft, file));
    this.#drafts.clear();
    process.off('exit', this.#discard);
  }
}
