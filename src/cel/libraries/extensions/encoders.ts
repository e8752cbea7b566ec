import { decodeBase64, encodeBase64 } from '../../../values/text/base64.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';

/** Padding is optional. */
function decode(text: string): Bytes {
  const joined = text.replace(/[\r\n]/g, '');
  const bytes = decodeBase64(joined.includes('=') ? joined : joined.padEnd(Math.ceil(joined.length / 4) * 4, '='));
  if (bytes) return new Bytes(bytes);
  const at = text.search(/[^A-Za-z\d+/\r\n]/);
  return fail(`illegal base64 data at input byte ${at < 0 ? text.length - 1 : at}`);
}

export const encoders: Library = {
  functions: {
    'base64.decode(string): bytes': decode,
    'base64.encode(bytes): string': ({ value }: Bytes) => encodeBase64(value),
  },
};
