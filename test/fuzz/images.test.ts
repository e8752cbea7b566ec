import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Validity } from '../../src/images/cache.ts';
import { checkEnvelope } from '../../src/images/notary/envelope-check.ts';
import { parseEnvelope } from '../../src/images/notary/envelopes.ts';
import { parseChallenge } from '../../src/images/registry/challenge.ts';
import { parseCertificates } from '../../src/images/trust/certificates.ts';
import { Revocation } from '../../src/images/trust/revocation.ts';
import { compileGlob } from '../../src/rules/cel/images/glob.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { certify } from '../images/certificates.ts';
import { cose, jws } from '../images/notary-envelopes.ts';
import { fuzzOptions } from './options.ts';

const textOf = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 12 });

test('a quoted challenge parameter comes back as it was written', () => {
  fc.assert(
    fc.property(textOf('a', '"', '\\', ',', '=', ' ', 'realm'), (realm) => {
      const { parameters } = parseChallenge(`Bearer service=${JSON.stringify(realm)},realm=${JSON.stringify(realm)}`);
      expect(Object.fromEntries(parameters)).toEqual({ service: realm, realm });
      expect(parseChallenge(realm).scheme).toBeTypeOf('string');
    }),
    fuzzOptions,
  );
});

test('a glob is refused or compiles, and an escaped one matches itself alone', () => {
  fc.assert(
    fc.property(textOf('a', '*', '?', '[', ']', '!', '-', '{', '}', ',', '\\', '.', '(', '^'), (glob) => {
      const literal = compileGlob(glob.replaceAll(/./g, String.raw`\$&`));
      expect([literal(glob), literal(`${glob}a`)]).toEqual([true, false]);
      try {
        compileGlob(glob);
      } catch (error) {
        expect(error).toBeInstanceOf(EvaluationError);
      }
    }),
    fuzzOptions,
  );
});

test.each([jws, cose])('a damaged Notary envelope is refused, or still says what was signed', async (envelope) => {
  const signer = await certify('signer');
  const [mediaType, whole] = await envelope({ digest: 'signed' }, [signer]);
  const trust = {
    authorities: parseCertificates(signer.pem),
    revocation: new Revocation({ send: () => expect.unreachable() }),
    validity: new Validity(0),
  };
  const read = async (bytes) => {
    let target;
    await checkEnvelope(parseEnvelope(mediaType, bytes), trust, (signed) => (target = signed));
    return target.digest;
  };
  expect(await read(Buffer.from(whole))).toBe('signed');
  await fc.assert(
    fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
      let digest = 'signed';
      try {
        digest = await read(Buffer.from(whole).fill(byte, at, at + 1));
      } catch (error) {
        expect(error).toBeInstanceOf(Error);
      }
      expect(digest).toBe('signed');
    }),
    fuzzOptions,
  );
});
