import { basename } from 'node:path';
import { InputError } from '../../offline/input/input-error.ts';
import type { Source } from '../../offline/input/source.ts';
import { isDataFile, isUrl, listFiles, localPath, readSource, readSources } from './read.ts';
import type { RemoteOptions } from './remote.ts';
import { isKustomization, planInputs, type RenderOptions } from './render.ts';
import { withTemplates } from './templates.ts';

export interface ReadOptions extends RemoteOptions {
  /** This is set when the paths hold manifests, as opposed to values or payloads. */
  readonly manifests?: RenderOptions;
}

export type InputReader = typeof readInputs;

/**
 * As `readSources`, for the inputs of a check. Among manifests, charts and kustomizations are rendered, and a file that
 * cannot be read becomes a source with a `fault`, so that `findManifests` can name it together with the others.
 */
export async function readInputs(paths: readonly string[], options: ReadOptions = {}): Promise<Source[]> {
  const { manifests } = options;
  if (!manifests) return readSources(paths, options);
  const sources = new Map<string, Source>();
  const attempt = async (file: string, read: () => Promise<Source[]> | Source[]): Promise<void> => {
    try {
      for (const source of await read()) sources.set(source.file.replace(/^\.\//, ''), source);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      sources.set(file, { file, text: '', fault: error.message });
    }
  };
  for (const path of paths) {
    await attempt(path, async () => {
      if (path === '-' || (isUrl(path) && isDataFile(new URL(path).pathname))) {
        return (await readSources([path])).map((source) => withTemplates(source));
      }
      const root = await localPath(path, options);
      const files = listFiles(root, (name) => isDataFile(name) || isKustomization(name));
      // A kustomization.yaml that is named, as a shell's glob would name it, is a file like any other.
      const isPlainFile = files[0] === root && !basename(root).endsWith('.tgz');
      for (const { file, render } of isPlainFile ? [{ file: root }] : planInputs(root, files, manifests)) {
        await attempt(file, async () => [
          render
            ? { ...(await render()), inFolder: true }
            : { ...withTemplates(readSource(file)), inFolder: file !== root },
        ]);
      }
      return [];
    });
  }
  return [...sources.values()];
}
