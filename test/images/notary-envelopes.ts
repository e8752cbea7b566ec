// Envelopes as the Notary Project's signature specification describes them.
import { constants, sign } from 'node:crypto';
import { encode, Token, Type } from 'cborg';
import { FlattenedSign } from 'jose';
import { base64 } from './harness.ts';

const CONTENT_TYPE = 'application/vnd.cncf.notary.payload.v1+json';
const SCHEME = 'io.cncf.notary.signingScheme';
const TIMESTAMP = 'io.cncf.notary.timestampSignature';

export const SIGNATURE = 'application/vnd.cncf.notary.signature';

function contentOf({ digest }, [leaf], { headers = {}, annotations }) {
  const critical = { [SCHEME]: 'notary.x509', ...headers };
  return {
    isRsa: leaf.publicKey.asymmetricKeyType === 'rsa',
    crit: Object.keys(critical),
    signed: { ...critical, 'io.cncf.notary.signingTime': new Date() },
    payload: Buffer.from(JSON.stringify({ targetArtifact: { digest, annotations } })),
  };
}

export async function jws(target, chain, options = {}) {
  const { isRsa, crit, signed, payload } = contentOf(target, chain, options);
  const envelope = await new FlattenedSign(payload)
    .setProtectedHeader({
      alg: isRsa ? 'PS256' : 'ES256',
      cty: CONTENT_TYPE,
      crit,
      ...JSON.parse(JSON.stringify(signed)),
    })
    .sign(chain[0].privateKey, { crit: Object.fromEntries(crit.map((name) => [name, true])) });
  const token = await options.stamp?.(Buffer.from(envelope.signature, 'base64url'));
  const header = { x5c: chain.map(({ der }) => base64(der)), [TIMESTAMP]: token && base64(token) };
  return ['application/jose+json', JSON.stringify({ ...envelope, header })];
}

export async function cose(target, chain, options = {}) {
  const { isRsa, crit, signed, payload } = contentOf(target, chain, options);
  const typeEncoders = { Date: (date) => [new Token(Type.tag, 1), new Token(Type.uint, Math.floor(date / 1000))] };
  const header = encode(new Map([[1, isRsa ? -37 : -7], [2, crit], [3, CONTENT_TYPE], ...Object.entries(signed)]), {
    typeEncoders,
  });
  const encoding = isRsa ? { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 } : { dsaEncoding: 'ieee-p1363' };
  const signature = sign('sha256', encode(['Signature1', header, Buffer.of(), payload]), {
    key: chain[0].privateKey,
    ...encoding,
  });
  const unsigned = new Map([[33, chain.map(({ der }) => der)]]);
  if (options.stamp) unsigned.set(TIMESTAMP, await options.stamp(signature));
  return ['application/cose', Buffer.concat([Buffer.of(0xd2), encode([header, unsigned, payload, signature])])];
}
