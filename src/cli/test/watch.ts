import { statSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import type { FileReader } from '../../offline/input/source.ts';
import type { TestFlags } from './flags.ts';
import { diskReader, isDataFile, isUrl, listFiles } from '../../io/files/read.ts';
import { describeError, refuse } from '../../offline/input/input-error.ts';
import { holdsTests, runTests } from './run.ts';

const POLL_MS = 300;

/** Polls, which also sees files that an editor replaces, files that are yet to be made and those on a mount. */
export async function watchTests(paths: readonly string[], flags: TestFlags): Promise<never> {
  if (paths.some(isUrl)) refuse('--watch needs local folders');
  const seen = new Map<string, string>();
  const remember = (path: string): void => void (seen.has(path) || seen.set(path, stateOf(path)));
  const files: FileReader = {
    ...diskReader,
    read(path) {
      remember(path);
      return diskReader.read(path);
    },
  };
  for (;;) {
    seen.clear();
    paths.forEach(remember);
    await runTests(paths, flags, files).catch(async (error: unknown) => console.error(await describeError(error)));
    console.error('Watching for changes. Press Ctrl-C to stop.');
    while ([...seen].every(([path, state]) => stateOf(path) === state)) await pause(POLL_MS);
  }
}

function stateOf(path: string): string {
  try {
    return listFiles(path, isDataFile, holdsTests)
      .map((file) => {
        const { ctimeMs, size } = statSync(file);
        return `${file} ${ctimeMs} ${size}`;
      })
      .join('\n');
  } catch {
    return 'unreadable';
  }
}
