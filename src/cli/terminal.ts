import { styleText } from 'node:util';

export type Paint = (text: string) => string;

const COLOURS = { pass: 'green', fail: 'red', error: 'red', warn: 'yellow', skip: 'cyan', faint: 'dim' } as const;

export type Palette = Record<keyof typeof COLOURS, Paint>;

/** Colours only on a terminal that wants them. */
export function paletteFor({ removeColor }: { removeColor?: boolean }): Palette {
  const paints = Object.entries(COLOURS).map(([name, colour]) => [
    name,
    removeColor ? String : (text: string) => styleText(colour, text, { stream: process.stdout }),
  ]);
  return Object.fromEntries(paints) as Palette;
}

/** Text from a resource must not move the cursor, nor start a line that a CI runner takes for a command. */
export function printable(text: string): string {
  if (!/[^ -~]|::/.test(text)) return text;
  return text.replace(/[^\n\P{Cc}]/gu, ' ').replace(/^( *):(?=:)/gm, '$1: ');
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** V8 gives a much longer string memory of its own, which is slow to obtain. */
const FLUSH_AT = 64 * 1024;

/** Standard output in large pieces, since a system call a line would take longer than the work. */
export class Output {
  #pending = '';

  write(text: string): void {
    this.#pending += text;
    if (this.#pending.length >= FLUSH_AT || process.stdout.isTTY) this.flush();
  }

  flush(): void {
    if (this.#pending) {
      clearProgress();
      process.stdout.write(this.#pending);
    }
    this.#pending = '';
  }

  /** Waits for a slow reader, so that what it has not read does not pile up. */
  async drained(): Promise<void> {
    if (process.stdout.writableNeedDrain) await new Promise((done) => process.stdout.write('', done));
  }
}

const PROGRESS_EVERY_MS = 250;
let nextProgressAt = 1000;
let showsProgress = false;

/** Shows a line of progress on a terminal, once the run has lasted a second. */
export function showProgress(done: number, all: number | undefined): void {
  if (!process.stderr.isTTY || performance.now() < nextProgressAt) return;
  nextProgressAt = performance.now() + PROGRESS_EVERY_MS;
  showsProgress = true;
  process.stderr.write(`\r${done}${all ? ` of ${all}` : ''} resources\u001B[K`);
}

const BAR_WIDTH = 30;

export function showProgressBar(label: string, done: number, all: number): void {
  const filled = Math.round((BAR_WIDTH * done) / Math.max(all, done, 1));
  showsProgress = true;
  process.stderr.write(
    `\r[${'#'.repeat(filled).padEnd(BAR_WIDTH, '.')}] ${done} of ${all} ${printable(label)}\u001B[K`,
  );
}

export function clearProgress(): void {
  if (showsProgress) process.stderr.write('\r\u001B[K');
  showsProgress = false;
}
