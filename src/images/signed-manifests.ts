import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { parseTar } from 'nanotar';
import { takeTurn } from '../pacing/pause.ts';
import { parseLogBundle } from './cosign/rekor.ts';
import type { SignatureCheck } from './cosign/signature-check.ts';
import type { Repository } from './registry/repository.ts';
import { acceptedOf, Rejection } from './rejection.ts';
import { enclosedCertificates, pemBlocks } from './trust/certificates.ts';
import { MAX_PROOF_BYTES } from './untrusted-json.ts';

const MAX_UNPACKED_BYTES = 8 << 20;
const MAX_SIGNATURES = 16;
const MAX_LAYERS = 16;

/** Gives the manifests in the `message` annotation that `kubectl sigstore sign` writes, if a signature beside it holds. */
export async function readAnnotatedManifests(
  annotations: Readonly<Record<string, string>>,
  check: SignatureCheck,
): Promise<string[]> {
  const decode = (name: string): Buffer => Buffer.from(annotations[name] ?? '', 'base64');
  const proof = async (name: string): Promise<string | undefined> =>
    annotations[name] ? (await unpack(decode(name), MAX_PROOF_BYTES)).toString() : undefined;
  const message = await unpack(decode('message'), MAX_UNPACKED_BYTES);
  const suffixes = Object.keys(annotations).flatMap(
    (name) => /^signature(_\d+)?$/.exec(name)?.map((part) => part ?? '')[1] ?? [],
  );
  if (suffixes.length > MAX_SIGNATURES)
    throw new Rejection(`there are more than the limit of ${MAX_SIGNATURES} signatures`);
  const accept = async (suffix: string): Promise<Date[]> => {
    const [certificate, bundle] = [await proof(`certificate${suffix}`), await proof(`bundle${suffix}`)];
    await takeTurn();
    return check.verify({
      signed: message,
      payload: message,
      value: decode(`signature${suffix}`),
      certificates: certificate === undefined ? [] : enclosedCertificates(pemBlocks(certificate)),
      logEntries: bundle === undefined ? [] : [parseLogBundle(bundle)],
      timestamps: [],
    });
  };
  await acceptedOf(suffixes, accept, { headline: 'failed to verify signature' });
  return textsIn(message);
}

/** Gives the manifests in the layers of an image whose digest has been verified. */
export async function readImageManifests(repository: Repository, digest: string): Promise<string[]> {
  const { layers = [] } = (await repository.manifest(digest)).content;
  if (layers.length > MAX_LAYERS) throw new Rejection(`the bundle is past the limit of ${MAX_LAYERS} layers`);
  return (await Promise.all(layers.map(async (layer) => textsIn(await repository.blob(layer))))).flat();
}

/** The signer packs YAML text, or a tarball of files. Only what has been verified gets here. */
async function textsIn(packed: Buffer): Promise<string[]> {
  const bytes = packed[0] === 0x1f && packed[1] === 0x8b ? await unpack(packed, MAX_UNPACKED_BYTES) : packed;
  await takeTurn();
  if (bytes.toString('latin1', 257, 262) !== 'ustar') return [bytes.toString()];
  return parseTar(new Uint8Array(bytes))
    .filter(({ type }) => type === 'file')
    .map(({ text }) => text);
}

async function unpack(bytes: Buffer, maxOutputLength: number): Promise<Buffer> {
  try {
    return await promisify(gunzip)(bytes, { maxOutputLength });
  } catch (error) {
    throw new Rejection(
      error instanceof RangeError
        ? `the message unpacks past the limit of ${maxOutputLength} bytes`
        : 'the message is not gzip data',
    );
  }
}
