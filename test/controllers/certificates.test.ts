import { afterEach, expect, test, vi } from 'vitest';
import { issue } from '../../src/controllers/certificates/issue.ts';
import { ServingCertificates } from '../../src/controllers/certificates/serving.ts';

afterEach(() => vi.useRealTimers());

async function credentials() {
  const issuer = await issue({ commonName: 'ca', hosts: [], milliseconds: 3_600_000 });
  return {
    ...(await issue({ commonName: 'server', hosts: ['a.test'], milliseconds: 3_600_000, issuer })),
    ca: issuer.cert,
  };
}

test('a certificate of a new authority is served only once the API server trusts it', async () => {
  const [first, second] = [await credentials(), await credentials()];
  vi.useFakeTimers();
  const serving = new ServingCertificates();
  serving.offer(first);
  serving.observe([first.ca]);
  serving.offer(second);
  vi.advanceTimersByTime(60_000);
  expect(serving.keyPair.value.cert).toBe(first.cert);
  expect(serving.caBundle.value).toBe(second.ca + first.ca);
  serving.observe([serving.caBundle.value]);
  vi.runAllTimers();
  expect(serving.keyPair.value.cert).toBe(second.cert);
  expect(serving.caBundle.value).toBe(second.ca);
});

test('the authority in use stays trusted when two others follow it quickly', async () => {
  const [first, second, third] = [await credentials(), await credentials(), await credentials()];
  const serving = new ServingCertificates();
  for (const each of [first, second, third]) serving.offer(each);
  expect(serving.keyPair.value.cert).toBe(first.cert);
  expect(serving.caBundle.value).toBe(third.ca + second.ca + first.ca);
});

test('a key that is not the certificate’s is passed over', async () => {
  const serving = new ServingCertificates();
  serving.offer({ ...(await credentials()), key: (await credentials()).key });
  expect(serving.keyPair.value).toBeUndefined();
});
