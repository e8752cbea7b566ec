// OpenSSL is the certificate authority here: it issues and revokes, and writes the CRLs, OCSP responses and timestamps.
import { execFileSync } from 'node:child_process';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { verifyTimestamp } from '../../../src/images/trust/timestamps.ts';
import { failing, judge, portsWith, signedBy } from '../../images/harness.ts';
import { jws, SIGNATURE } from '../../images/notary-envelopes.ts';
import { listen, startRegistry } from '../../images/registry.ts';
import { temporaryFolder } from '../child.js';
import { program } from '../programs.js';

const folder = temporaryFolder('authority');
const openssl = (line) => execFileSync(program('openssl'), line.split(' '), { cwd: folder.path, stdio: 'pipe' });
const read = (name) => readFileSync(join(folder.path, name));
const write = (name, content) => writeFileSync(join(folder.path, name), content);
const EC_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
const CA = 'ca -batch -config ca.conf -cert root.pem -keyfile root.key';
let root;

function load(name) {
  const certificate = new X509Certificate(read(`${name}.pem`));
  const { raw: der, publicKey } = certificate;
  return { name, der, publicKey, pem: certificate.toString(), privateKey: createPrivateKey(read(`${name}.key`)) };
}

function certify(extensions) {
  const name = crypto.randomUUID();
  write('extensions', extensions);
  openssl(`req -new ${EC_KEY} -keyout ${name}.key -out request -subj /CN=${name}`);
  openssl(`${CA} -in request -out ${name}.pem -days 1 -extfile extensions`);
  return load(name);
}

beforeAll(() => {
  write('index', '');
  write(
    'ca.conf',
    '[ca]\ndefault_ca=c\n[c]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\ndefault_md=sha256\npolicy=p\n[p]\nCN=supplied\n' +
      '[partial]\nissuingDistributionPoint=critical,@scope\n[scope]\nonlyCA=TRUE\n',
  );
  // The impostor has the root's name, but another key.
  for (const name of ['root', 'impostor'])
    openssl(`req -x509 ${EC_KEY} -keyout ${name}.key -out ${name}.pem -subj /CN=root`);
  root = load('root');
});

afterEach(() => vi.useRealTimers());
afterAll(folder.remove);

function crl(signer = 'root', flags = '') {
  openssl(`ca -config ca.conf -cert ${signer}.pem -keyfile ${signer}.key -gencrl -crlhours 1 -out crl${flags}`);
  return openssl('crl -in crl -outform DER');
}

function ocsp(signer = 'root', question = '-reqin query') {
  openssl(
    `ocsp -index index -CA root.pem -rsigner ${signer}.pem -rkey ${signer}.key ${question} -nmin 60 -respout answer`,
  );
  return read('answer');
}

/** Signs an image with a new certificate that names these sources. `answers` says what each of them sends. */
async function signedImage(sources, { withRoot = true, ...options } = {}) {
  const answers = { crl: () => crl(), ocsp: () => ocsp() };
  const host = await listen(async (request, response) => {
    write('query', Buffer.concat(await request.toArray()));
    const answer = answers[request.url.slice(1)]();
    response.writeHead(answer ? 200 : 505).end(answer);
  });
  const lines = {
    crl: `crlDistributionPoints=URI:http://${host}/crl`,
    ocsp: `authorityInfoAccess=OCSP;URI:http://${host}/ocsp`,
  };
  const leaf = certify(['extendedKeyUsage=codeSigning', ...sources.map((source) => lines[source])].join('\n'));
  const registry = await startRegistry();
  const image = registry.image();
  registry.attach(image, SIGNATURE, ...(await jws(image, withRoot ? [leaf, root] : [leaf], options)));
  const verdict = (ports = portsWith(), cert = root.pem) =>
    judge({ type: 'Notary', ...signedBy({ certificates: { cert } }) }, image, ports);
  return { answers, leaf, verdict, revoke: () => openssl(`${CA} -revoke ${leaf.name}.pem`) };
}

describe.each([
  ['crl', crl],
  ['ocsp', ocsp],
])('Notary revocation by %s', (source, answer) => {
  test('counts within a minute, though the verification was cached and the policy pins the certificate', async () => {
    const { leaf, verdict, revoke } = await signedImage([source]);
    const ports = portsWith();
    expect(await verdict(ports)).toMatchObject({ status: 'pass' });
    revoke();
    vi.setSystemTime(Date.now() + 60_000);
    expect(await verdict(ports)).toMatchObject(failing('has been revoked'));
    expect(await verdict(ports, leaf.pem)).toMatchObject(failing('has been revoked'));
  });

  test('believes no forged, malformed or old answer, and an outage is an error', async () => {
    const { answers, verdict } = await signedImage([source]);
    answers[source] = () => answer('impostor');
    expect(await verdict()).toMatchObject(failing("not signed by the certificate's issuer"));
    answers[source] = () => '<html>';
    expect(await verdict()).toMatchObject(failing('revocation status'));
    answers[source] = () => undefined;
    expect(await verdict()).toMatchObject({ status: 'error', message: expect.stringContaining('status 505') });
    answers[source] = () => answer();
    vi.setSystemTime(Date.now() + 2 * 3600_000);
    expect(await verdict()).toMatchObject(failing('out of date'));
  });
});

test('OCSP takes a delegate only if it is certified for that, and an answer only about this certificate', async () => {
  const { answers, leaf, verdict } = await signedImage(['ocsp']);
  const delegate = certify('extendedKeyUsage=OCSPSigning');
  answers.ocsp = () => ocsp(delegate.name);
  expect(await verdict()).toMatchObject({ status: 'pass' });
  answers.ocsp = () => ocsp(leaf.name);
  expect(await verdict()).toMatchObject(failing('not signed'));
  answers.ocsp = () => ocsp('root', `-issuer root.pem -cert ${delegate.name}.pem -noverify`);
  expect(await verdict()).toMatchObject(failing('about another certificate'));
});

test('a CRL stands in for a responder that is down, unless it covers other certificates', async () => {
  const { answers, verdict } = await signedImage(['ocsp', 'crl']);
  answers.ocsp = () => undefined;
  expect(await verdict()).toMatchObject({ status: 'pass' });
  answers.crl = () => crl('root', ' -crlexts partial');
  expect(await verdict()).toMatchObject(failing('does not cover'));
});

test('leaving the issuer out of the envelope does not switch the check off', async () => {
  const { leaf, verdict } = await signedImage(['crl'], { withRoot: false });
  expect(await verdict(portsWith(), leaf.pem)).toMatchObject(failing("its issuer's certificate is missing"));
});

test.each([
  ['signature', 600_000, { headers: { 'io.cncf.notary.expiry': new Date(Date.now() + 590_000) } }],
  ['certificate', 25 * 3600_000, {}],
])('a cached verification ends when the %s expires', async (_, later, options) => {
  const { verdict } = await signedImage([], options);
  const ports = portsWith({ cacheMs: 100 * 3600_000 });
  expect(await verdict(ports)).toMatchObject({ status: 'pass' });
  vi.setSystemTime(Date.now() + later);
  expect(await verdict(ports)).toMatchObject(failing('has expired'));
});

test('a timestamp from an RSA authority may be signed with any SHA-2 hash', async () => {
  openssl(
    'req -x509 -newkey rsa:2048 -nodes -keyout tsa.key -out tsa.pem -subj /CN=tsa -addext extendedKeyUsage=critical,timeStamping',
  );
  write('data', 'signature');
  write('serial', '01');
  openssl('ts -query -data data -sha256 -cert -out query');
  const trusted = [new X509Certificate(read('tsa.pem'))];
  for (const hash of ['sha256', 'sha384', 'sha512']) {
    write(
      'tsa.conf',
      `[tsa]\ndefault_tsa=t\n[t]\nserial=serial\ndefault_policy=1.2.3\ndigests=sha256\nsigner_digest=${hash}\n`,
    );
    const reply = openssl('ts -reply -config tsa.conf -queryfile query -signer tsa.pem -inkey tsa.key');
    expect((await verifyTimestamp(reply, read('data'), trusted)).chain).toEqual(trusted);
    reply[reply.length - 1] ^= 1;
    await expect(verifyTimestamp(reply, read('data'), trusted)).rejects.toThrow('signature verification failed');
  }
});
