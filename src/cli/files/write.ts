import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { refuse } from '../input-error.ts';
import { filesRead, identityOf, onFile } from './read.ts';

/** Files that appear whole at `commit`, or not at all. None may be a file that was read. */
export class OutputFiles {
  readonly #drafts = new Map<string, string>();
  readonly #discard = (): void => {
    for (const draft of this.#drafts.values()) rmSync(draft, { force: true });
  };

  append(file: string, text: string): this {
    onFile(file, () => {
      const known = this.#drafts.get(file);
      if (known) return appendFileSync(known, text);
      if (filesRead.has(identityOf(file) ?? file)) refuse(`${file} is an input, and will not be written over`);
      const draft = join(dirname(file), `.${basename(file).slice(0, 200)}.${process.pid}.${this.#drafts.size}`);
      mkdirSync(dirname(file), { recursive: true });
      // What is written may hold Secrets.
      writeFileSync(draft, text, { flag: 'wx', mode: 0o600 });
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
