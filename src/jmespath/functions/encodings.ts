import { md5, sha1 } from '@noble/hashes/legacy.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { decodeBase64Text, encodeBase64Text } from '../../values/text/base64.ts';
import { EvaluationError } from '../../values/errors.ts';
import { decodeCertificate } from '../../values/x509.ts';
import { define, type JmesPathFunction } from './definition.ts';

export const encodingFunctions = [
  define('base64_encode', ['string'], 'string', 'a text in base64', encodeBase64Text),
  define('base64_decode', ['string'], 'string', 'the text that base64 holds', (encoded) => {
    const text = decodeBase64Text(encoded);
    if (text === undefined) throw new EvaluationError('illegal base64 data');
    return text;
  }),
  define(
    'x509_decode',
    ['string'],
    'object',
    'the fields of a PEM certificate or certificate request',
    decodeCertificate,
  ),
  // Naming a hash only when it is called lets the command line put off loading it.
  digest('md5', 'MD5', (bytes) => md5(bytes)),
  digest('sha1', 'SHA-1', (bytes) => sha1(bytes)),
  digest('sha256', 'SHA-256', (bytes) => sha256(bytes)),
];

function digest(name: string, title: string, hash: (bytes: Uint8Array) => Uint8Array): JmesPathFunction {
  return define(name, ['string'], 'string', `the ${title} digest of a text, in hexadecimal`, (text) =>
    bytesToHex(hash(utf8ToBytes(text))),
  );
}
