import { Gunzip, gzipSync } from 'fflate';
import { messageOf } from '../../../values/errors.ts';
import { chargeText } from '../../cost.ts';
import { fail, noSuchOverload } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import type { Value } from '../../values/value.ts';
import { meter } from '../../../values/meter.ts';

const MAX_DECOMPRESSED_BYTES = 16 * 1024 * 1024;
/** Deflate grows at most a thousandfold, so the limit is noticed within about a megabyte. */
const CHUNK = 1024;

function decompress({ value: data }: Bytes): string {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  let text = '';
  let size = 0;
  const chunks: Uint8Array[] = [];
  const stream = new Gunzip((chunk) => chunks.push(chunk));
  if (data[0] !== 0x1f || data[1] !== 0x8b) fail('gzip: invalid header');
  for (let at = 0; at < data.length && size <= MAX_DECOMPRESSED_BYTES; at += CHUNK) {
    try {
      stream.push(data.subarray(at, at + CHUNK), at + CHUNK >= data.length);
    } catch (error) {
      fail(`gzip: ${messageOf(error)}`);
    }
    // The charge is outside the `try`, since neither a spent budget nor a host's interruption is a fault of the data.
    for (const chunk of chunks.splice(0)) {
      size += chunk.length;
      chargeText(chunk.length);
      meter(chunk.length);
      text += decoder.decode(chunk, { stream: true });
    }
  }
  if (size > MAX_DECOMPRESSED_BYTES)
    fail(`gzip: the content is larger than the limit of ${MAX_DECOMPRESSED_BYTES} bytes`);
  return text + decoder.decode();
}

function compress(text: Value): Bytes {
  if (typeof text !== 'string') return noSuchOverload();
  meter(3 * text.length);
  return new Bytes(gzipSync(Bytes.of(text).value, { mtime: 0 }));
}

export const gzip: Library = {
  functions: { 'gzip.decompress(bytes): string': decompress, 'gzip.compress(dyn): bytes': compress },
};
