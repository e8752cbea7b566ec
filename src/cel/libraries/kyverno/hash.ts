import { md5, sha1 } from '@noble/hashes/legacy.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';

export const hash: Library = {
  functions: Object.fromEntries(
    Object.entries({ md5, sha1, sha256 }).flatMap(([name, digest]) => {
      const inHex = (text: string): string => bytesToHex(digest(Bytes.of(text).value));
      return [name, `hash.${name}`].map((spelling) => [`${spelling}(string): string`, inHex]);
    }),
  ),
};
