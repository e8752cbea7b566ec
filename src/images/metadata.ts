import type { JsonObject } from '../values/json.ts';
import type { ImageManifest, Repository } from './registry/repository.ts';
import { Rejection } from './rejection.ts';
import { readObject } from './untrusted-json.ts';

const MAX_INDEX_DEPTH = 3;

/** Gives the value of an `imageRegistry` context entry. From an index it takes linux/amd64, or else the first image. */
export async function readMetadata(repository: Repository, top: ImageManifest): Promise<JsonObject> {
  let image = top;
  for (let depth = 0; image.content.manifests; depth++) {
    const runnable = image.content.manifests.filter(({ platform }) => platform?.os !== 'unknown');
    const chosen =
      runnable.find(({ platform }) => platform?.os === 'linux' && platform.architecture === 'amd64') ?? runnable[0];
    if (!chosen) throw new Rejection('the index holds no image');
    if (depth === MAX_INDEX_DEPTH) throw new Rejection(`indexes are nested past the limit of ${MAX_INDEX_DEPTH}`);
    image = await repository.manifest(chosen.digest);
  }
  const { config } = image.content;
  if (!config) throw new Rejection('the manifest has no config');
  return {
    resolvedImage: `${repository.name}@${top.digest}`,
    registry: repository.location.host,
    repository: repository.location.path,
    manifestList: image === top ? null : top.content,
    manifest: image.content,
    configData: await readObject(await repository.blob(config), 'the config'),
  };
}
