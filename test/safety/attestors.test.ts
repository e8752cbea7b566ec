import { expect, test } from 'vitest';
import { compiled } from '../classic/harness.ts';
import { keyPair, signedBy, verifying } from '../images/harness.ts';

const key = keyPair().pem;

test.each([
  ['issuer is not enforced beside key', { key, issuer: 'https://login.test' }],
  ['annotations are not enforced without attestors', { annotations: { stage: 'live' } }],
  ['not allowed for type Notary', { type: 'Notary', key }],
  [
    'follows from its key',
    { type: 'Notary', ...signedBy({ certificates: { cert: 'x' }, signatureAlgorithm: 'sha512' }) },
  ],
])('a field that would not be enforced makes the policy invalid: %s', (message, entry) => {
  expect(() => compiled(verifying(entry))).toThrow(message);
});
