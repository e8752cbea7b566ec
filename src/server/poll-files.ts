import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MILLISECONDS = 250;
const MAX_FOLDER_DEPTH = 32;
/** Polling takes at most this share of the time, however many files there are. */
const MAX_DUTY = 1 / 50;

/**
 * Calls `load` now, and again whenever the files have changed and then been still for a moment. It polls, since a
 * mounted ConfigMap or Secret changes by a swap of symbolic links, which watches miss.
 */
export async function pollFiles(
  paths: readonly string[],
  load: () => Promise<void>,
  onFault: (error: unknown) => unknown,
): Promise<void> {
  let loaded = await fingerprint(paths);
  await load();
  void (async () => {
    for (let seen = loaded, pause = POLL_MILLISECONDS; ;) {
      await sleep(pause, undefined, { ref: false });
      const started = performance.now();
      const current = await fingerprint(paths);
      pause = Math.min(Math.max(POLL_MILLISECONDS, (performance.now() - started) / MAX_DUTY), 8 * POLL_MILLISECONDS);
      if (current === seen && current !== loaded) {
        loaded = current;
        await load().catch(onFault);
      }
      seen = current;
    }
  })();
}

async function fingerprint(paths: readonly string[], depth = 0): Promise<string> {
  const parts = paths.map(async (path) => {
    try {
      const found = await stat(path);
      if (!found.isDirectory() || depth > MAX_FOLDER_DEPTH) return [path, found.ino, found.size, found.ctimeMs].join();
      const names = (await readdir(path)).filter((name) => !name.startsWith('.'));
      return await fingerprint(
        names.map((name) => join(path, name)),
        depth + 1,
      );
    } catch {
      return `${path} is unreadable`;
    }
  });
  return (await Promise.all(parts)).join('\n');
}
