import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import type { Json } from '../values/json.ts';
import { parseYamlDocuments } from '../values/yaml.ts';
import { parseLogBundle } from './cosign/rekor.ts';
import type { SignatureCheck } from './cosign/signature-check.ts';
import type { Repository } from './registry/repository.ts';
import { acceptedOf, Rejection } from './rejection.ts';
import { parseCertificates } from './trust/certificates.ts';

const MAX_UNPACKED_BYTES = 8 << 20;
const MAX_SIGNATURES = 16;
const MAX_LAYERS = 16;

/** Gives the manifests in the `message` annotation that `kubectl sigstore sign` writes, if a signature beside it holds. */
export async function readAnnotatedManifests(
  annotations: Readonly<Record<string, string>>,
  check: SignatureCheck,
): Promise<Json[]> {
  const unpack = (name: string): Buffer => gunzip(Buffer.from(annotations[name] ?? '', 'base64'));
  const message = unpack('message');
  const suffixes = Object.keys(annotations).flatMap(
    (name) => /^signature(_\d+)?$/.exec(name)?.map((part) => part ?? '')[1] ?? [],
  );
  if (suffixes.length > MAX_SIGNATURES)
    throw new Rejection(`there are more than the limit of ${MAX_SIGNATURES} signatures`);
  const accept = async (suffix: string): Promise<Date[]> =>
    check.verify({
      signed: message,
      payload: message,
      value: Buffer.from(annotations[`signature${suffix}`] ?? '', 'base64'),
      certificates: annotations[`certificate${suffix}`]
        ? parseCertificates(unpack(`certificate${suffix}`).toString())
        : [],
      logEntries: annotations[`bundle${suffix}`] ? [parseLogBundle(unpack(`bundle${suffix}`).toString())] : [],
      timestamps: [],
    });
  await acceptedOf(suffixes, accept, { headline: 'failed to verify signature' });
  return documentsIn(message);
}

/** Gives the manifests in the layers of an image whose digest has been verified. */
export async function readImageManifests(repository: Repository, digest: string): Promise<Json[]> {
  const { layers = [] } = (await repository.manifest(digest)).content;
  if (layers.length > MAX_LAYERS) throw new Rejection(`the bundle is past the limit of ${MAX_LAYERS} layers`);
  return (await Promise.all(layers.map(async (layer) => documentsIn(await repository.blob(layer))))).flat();
}

/** The signer packs YAML text, or a tarball of files. Only what has been verified gets here. */
function documentsIn(packed: Buffer): Json[] {
  const bytes = packed[0] === 0x1f && packed[1] === 0x8b ? gunzip(packed) : packed;
  if (bytes.toString('latin1', 257, 262) !== 'ustar') return parseYamlDocuments(bytes.toString());
  return parseTar(new Uint8Array(bytes))
    .filter(({ type }) => type === 'file')
    .flatMap(({ text }) => parseYamlDocuments(text));
}

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES });
  } catch (error) {
    throw new Rejection(
      error instanceof RangeError
        ? `the message unpacks past the limit of ${MAX_UNPACKED_BYTES} bytes`
        : 'the message is not gzip data',
    );
  }
}
