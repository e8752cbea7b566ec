import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { BaseFetcher, Updater } from 'tuf-js';
import { DownloadHTTPError } from 'tuf-js/dist/error.js';
import type { Http } from '../registry/traffic.ts';
import { MAX_PROOF_BYTES, parseObject } from '../untrusted-json.ts';

const TARGET = 'trusted_root.json';

/** TUF's requests go through the host's client like all others. */
class Fetcher extends BaseFetcher {
  readonly #traffic: Http;

  constructor(traffic: Http) {
    super();
    this.#traffic = traffic;
  }

  async fetch(url: string): Promise<Readable> {
    return Readable.from([await download(this.#traffic, url)]);
  }
}

export async function download(traffic: Http, url: string): Promise<Buffer> {
  const { status, body } = await traffic.send({ url, maxBytes: MAX_PROOF_BYTES });
  if (status !== 200) throw new DownloadHTTPError(`${url} answered with status ${status}`, status);
  // The library's message for what is not JSON would quote it.
  parseObject(body, url);
  return body;
}

/** Runs a TUF update from `root`, by default Sigstore's own, and gives the trusted root that the mirror serves. */
export async function fetchTrustedRoot(
  traffic: Http,
  mirror: string | undefined,
  root: string | undefined,
): Promise<string> {
  const [publicMirror, publicRoot] = publicSeed();
  const base = (mirror ?? publicMirror).replace(/\/$/, '');
  const folder = await mkdtemp(join(tmpdir(), 'thyra-tuf-'));
  try {
    await writeFile(join(folder, 'root.json'), root ?? publicRoot);
    const updater = new Updater({
      metadataDir: folder,
      metadataBaseUrl: base,
      targetDir: folder,
      targetBaseUrl: `${base}/targets`,
      fetcher: new Fetcher(traffic),
    });
    const target = await updater.getTargetInfo(TARGET);
    if (!target) throw new Error(`${base} has no ${TARGET}`);
    return await readFile(await updater.downloadTarget(target), 'utf8');
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function publicSeed(): [mirror: string, root: Buffer] {
  const mirror = 'https://tuf-repo-cdn.sigstore.dev';
  const seeds = createRequire(import.meta.url)('@sigstore/tuf/seeds.json') as Record<
    typeof mirror,
    { 'root.json': string }
  >;
  return [mirror, Buffer.from(seeds[mirror]['root.json'], 'base64')];
}
