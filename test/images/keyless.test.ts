import { createHash, sign, X509Certificate } from 'node:crypto';
import { initializeCA, initializeCTLog, initializeTLog, initializeTSA } from '@sigstore/mock';
import { initializeTUFRepo, tufHandlers } from '@tufjs/repo-mock';
import { describe, expect, test } from 'vitest';
import { certify, lastWeek } from './certificates.ts';
import { base64, byKey, envelopeFor, failing, judge, keyPair, portsWith, signedBy, simplePayload } from './harness.ts';
import { listen, startRegistry } from './registry.ts';

const SUBJECT = 'https://ci.example.test/release@main';
const ISSUER = 'https://login.example.test';
const LOG_URL = 'https://log.example.test';
const BUNDLE = 'application/vnd.dev.sigstore.bundle.v0.3+json';
const HOUR_AGO = new Date(Math.floor(Date.now() / 1000 - 3600) * 1000);

const keys = { ca: keyPair(), ctlog: keyPair(), log: keyPair(), tsa: keyPair() };
const sha256 = (bytes) => createHash('sha256').update(bytes).digest();
const spki = ({ publicKey }) => publicKey.export({ type: 'spki', format: 'der' });
const bytesOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);
const pemOf = (...certificates) => certificates.map((der) => new X509Certificate(der).toString()).join('');

const authorityWith = (key, ctlog) => lastWeek(() => initializeCA(key, ctlog, HOUR_AGO));
const ca = await authorityWith(keys.ca, await initializeCTLog(keys.ctlog, HOUR_AGO));
const tsa = await lastWeek(() => initializeTSA(keys.tsa, HOUR_AGO));
const logOf = (key) => ({
  baseUrl: LOG_URL,
  logId: { keyId: base64(sha256(spki(key))) },
  publicKey: { rawBytes: base64(spki(key)) },
});
const chainOf = (...certificates) => ({
  certChain: { certificates: certificates.map((der) => ({ rawBytes: base64(bytesOf(der)) })) },
});
const trustedRoot = JSON.stringify({
  tlogs: [logOf(keys.log)],
  ctlogs: [logOf(keys.ctlog)],
  certificateAuthorities: [chainOf(ca.rootCertificate)],
  timestampAuthorities: [chainOf(tsa.intCertificate, tsa.rootCertificate)],
});

async function logEntry(kind, spec, { log = keys.log, loggedAt = HOUR_AGO }) {
  const [entry] = Object.values(
    await (await initializeTLog(LOG_URL, log, loggedAt)).log({ apiVersion: '0.0.1', kind, spec }),
  );
  return entry;
}

const logBundle = ({ verification, ...Payload }) =>
  JSON.stringify({ Payload, SignedEntryTimestamp: verification.signedEntryTimestamp });

async function stamp(signature, authority = tsa) {
  const request = {
    artifactHash: sha256(signature),
    hashAlgorithmOID: '2.16.840.1.101.3.4.2.1',
    nonce: 1,
    policyOID: '1.2.3',
  };
  return base64(bytesOf(await authority.timestamp(request)));
}

async function classic(registry, image, key, certificate, options) {
  const payload = simplePayload(image.digest);
  const signature = sign('sha256', Buffer.from(payload), key.privateKey);
  const spec = {
    signature: { content: base64(options.loggedSignature ?? signature) },
    data: { hash: { value: sha256(payload).toString('hex') } },
  };
  const entry = await logEntry('hashedrekord', spec, options);
  registry.addLayer(image, 'sig', payload, {
    'dev.cosignproject.cosign/signature': base64(signature),
    'dev.sigstore.cosign/certificate': certificate && pemOf(certificate),
    'dev.sigstore.cosign/chain': options.chain,
    'dev.sigstore.cosign/bundle': options.unlogged ? undefined : logBundle(entry),
    'dev.sigstore.cosign/rfc3161timestamp':
      options.stamped && JSON.stringify({ SignedRFC3161Timestamp: await stamp(signature) }),
  });
  return entry;
}

async function bundled(registry, image, key, certificate, options) {
  const dsseEnvelope = envelopeFor(image, key, 'https://sigstore.dev/cosign/sign/v1', options.predicate ?? {});
  const [{ sig }] = dsseEnvelope.signatures;
  const payloadHash = { value: sha256(Buffer.from(dsseEnvelope.payload, 'base64')).toString('hex') };
  const signatures = [{ signature: options.loggedSignature ? base64(options.loggedSignature) : sig }];
  const { body, logID, verification, ...entry } = await logEntry('dsse', { signatures, payloadHash }, options);
  const { rootHash, checkpoint, ...proof } = verification.inclusionProof;
  const tlogEntry = {
    ...entry,
    logId: { keyId: base64(Buffer.from(logID, 'hex')) },
    kindVersion: { kind: 'dsse', version: '0.0.1' },
    canonicalizedBody: body,
    inclusionPromise: { signedEntryTimestamp: verification.signedEntryTimestamp },
    inclusionProof: {
      ...proof,
      rootHash: base64(Buffer.from(rootHash, 'hex')),
      checkpoint: { envelope: checkpoint + (options.note ?? '') },
    },
  };
  const stamper = options.stamped === true ? tsa : options.stamped;
  const rfc3161Timestamps = options.stamped
    ? [{ signedTimestamp: await stamp(Buffer.from(sig, 'base64'), stamper) }]
    : [];
  const verificationMaterial = {
    certificate: { rawBytes: base64(certificate) },
    tlogEntries: options.unlogged ? [] : [tlogEntry],
    timestampVerificationData: { rfc3161Timestamps },
  };
  registry.attach(image, BUNDLE, BUNDLE, JSON.stringify({ mediaType: BUNDLE, verificationMaterial, dsseEnvelope }));
}

/** An image that was signed an hour ago, with a certificate that was good for ten minutes. */
async function signed(write, { authority = ca, subject = SUBJECT, key = keyPair(), ...options } = {}) {
  const registry = await startRegistry();
  const image = registry.image();
  const extensions = [
    { oid: '1.3.6.1.4.1.57264.1.8', value: ISSUER },
    { oid: '1.3.6.1.4.1.57264.1.5', value: 'shop/app', legacy: true },
  ];
  const certificate =
    options.certificate ??
    (await authority.issueCertificate({ publicKey: spki(key), subjectAltName: subject, extensions }));
  return { ...image, entry: await write(registry, image, key, certificate, options) };
}

describe.each([
  ['Cosign', classic],
  ['SigstoreBundle', bundled],
])('keyless %s', (type, write) => {
  const verdict = (image, keyless = {}, settings = { trustedRoot }) =>
    judge(
      { type, ...signedBy({ keyless: { subject: SUBJECT, issuer: ISSUER, ...keyless } }) },
      image,
      portsWith(settings),
    );

  test('matches the identity whole, by wildcard or by expression', async () => {
    const image = await signed(write);
    expect(await verdict(image)).toMatchObject({ status: 'pass' });
    const loose = {
      subject: 'https://ci.example.test/*',
      additionalExtensions: { githubWorkflowRepository: 'shop/*' },
    };
    expect((await verdict(image, loose)).status).toBe('pass');
    expect(
      (await verdict(image, { subject: '', subjectRegExp: '@(main|next)$', issuerRegExp: '^https://login' })).status,
    ).toBe('pass');
    expect(await verdict(image, { subject: '', subjectRegExp: '@next$' })).toMatchObject(failing('subject mismatch'));
    expect(await verdict(image, { issuer: 'https://login.example' })).toMatchObject(failing('issuer mismatch'));
    expect(await verdict(image, { additionalExtensions: { githubWorkflowRef: 'main' } })).toMatchObject(
      failing('extension mismatch'),
    );
  });

  test('refuses an identity that differs only by a suffix', async () => {
    expect(await verdict(await signed(write, { subject: `${SUBJECT}-fork` }))).toMatchObject(
      failing('subject mismatch'),
    );
  });

  test('refuses a certificate that had expired when the signature was logged, or has now if nothing dates it', async () => {
    expect(await verdict(await signed(write, { loggedAt: new Date() }))).toMatchObject(failing('has expired'));
    expect(await verdict(await signed(write), { rekor: { ignoreTlog: true } })).toMatchObject(failing('has expired'));
  });

  test('takes the time from a timestamp, and demands one from an authority that is named', async () => {
    const image = await signed(write, { unlogged: true, stamped: true });
    const rekor = { ignoreTlog: true };
    const ctlog = { tsaCertChain: pemOf(tsa.intCertificate, tsa.rootCertificate) };
    expect(await verdict(image, { rekor })).toMatchObject({ status: 'pass' });
    expect((await verdict(image, { rekor, ctlog })).status).toBe('pass');
    expect(await verdict(image, { rekor, ctlog: { tsaCertChain: pemOf(ca.rootCertificate) } })).toMatchObject(
      failing('no valid timestamp'),
    );
    expect(await verdict(await signed(write), { ctlog })).toMatchObject(failing('no valid timestamp'));
  });

  test("refuses another authority, another log, another signature's entry and a missing SCT", async () => {
    const rogue = await authorityWith(keyPair());
    const withRogue = await signed(write, { authority: rogue, chain: pemOf(rogue.rootCertificate) });
    expect(await verdict(withRogue, { ctlog: { ignoreSCT: true } })).toMatchObject(failing('unknown authority'));
    expect(await verdict(await signed(write, { log: keyPair() }))).toMatchObject(
      failing('not found in transparency log'),
    );
    expect(await verdict(await signed(write, { loggedSignature: 'other' }))).toMatchObject(
      failing('signature mismatch'),
    );
    const withoutSct = await signed(write, { authority: await authorityWith(keys.ca) });
    expect(await verdict(withoutSct)).toMatchObject(failing('embedded SCT'));
    expect((await verdict(withoutSct, { ctlog: { ignoreSCT: true } })).status).toBe('pass');
  });

  test('needs no trust root when the policy gives the roots and the keys of the logs', async () => {
    const own = {
      roots: pemOf(ca.rootCertificate),
      rekor: { url: LOG_URL, pubkey: keys.log.pem },
      ctlog: { pubkey: keys.ctlog.pem },
    };
    const image = await signed(write);
    const settings = { trustedRoot: '{}' };
    expect(await verdict(image, own, settings)).toMatchObject({ status: 'pass' });
    expect(await verdict(image, { ...own, ctlog: { pubkey: keys.log.pem } }, settings)).toMatchObject(
      failing('SCT verification failed'),
    );
  });
});

const KEYLESS = { keyless: { subject: SUBJECT, issuer: ISSUER } };

const withRoot = (change) => portsWith({ trustedRoot: JSON.stringify({ ...JSON.parse(trustedRoot), ...change }) });
const BUNDLED = { type: 'SigstoreBundle', ...signedBy(KEYLESS) };

test("a checkpoint counts by its log's key, whatever the log's URL and whoever else has signed it", async () => {
  const image = await signed(bundled, { note: '\u2014 (.*)*x AAAAAAAA\n' });
  const tlogs = [{ ...logOf(keys.log), baseUrl: 'https://mirror.example.test' }];
  expect(await judge(BUNDLED, image, withRoot({ tlogs }))).toMatchObject({ status: 'pass' });
  const impostor = { ...logOf(keys.log), publicKey: logOf(keyPair()).publicKey };
  expect(await judge(BUNDLED, image, withRoot({ tlogs: [impostor] }))).toMatchObject(
    failing('invalid checkpoint signature'),
  );
});

test('a timestamp counts only from the time in which its authority was in service', async () => {
  const image = await signed(bundled, { stamped: true, unlogged: true });
  const entry = { ...BUNDLED, ...signedBy({ keyless: { ...KEYLESS.keyless, rekor: { ignoreTlog: true } } }) };
  const status = async (end) => {
    const authority = { ...chainOf(tsa.intCertificate, tsa.rootCertificate), validFor: { start: new Date(0), end } };
    return (await judge(entry, image, withRoot({ timestampAuthorities: [authority] }))).status;
  };
  expect([await status(new Date()), await status(new Date(HOUR_AGO - 1000))]).toEqual(['pass', 'fail']);
});

test("a timestamp outside the certificate's life is refused, though the log's time is within it", async () => {
  const late = await lastWeek(() => initializeTSA(keys.tsa, new Date()));
  const image = await signed(bundled, { stamped: late });
  const timestampAuthorities = [chainOf(late.intCertificate, late.rootCertificate)];
  expect(await judge(BUNDLED, image, withRoot({ timestampAuthorities }))).toMatchObject(failing('has expired'));
});

test('a trusted root whose period has no start is refused', async () => {
  const log = logOf(keys.log);
  const tlogs = [{ ...log, publicKey: { ...log.publicKey, validFor: {} } }];
  expect(await judge(BUNDLED, await signed(bundled), withRoot({ tlogs }))).toMatchObject(failing('no start'));
});

test("a bundle's message digest must be that of the image", async () => {
  const [registry, key] = [await startRegistry(), keyPair()];
  const status = async (name, hashed) => {
    const image = registry.image(name);
    const manifest = Buffer.from(registry.content.get(`/v2/${name}/manifests/v1`));
    const messageSignature = {
      messageDigest: { algorithm: 'SHA2_256', digest: base64(sha256(hashed ?? manifest)) },
      signature: base64(sign('sha256', manifest, key.privateKey)),
    };
    const bundle = { mediaType: BUNDLE, verificationMaterial: { publicKey: { hint: 'a' } }, messageSignature };
    registry.attach(image, BUNDLE, BUNDLE, JSON.stringify(bundle));
    return (await judge({ type: 'SigstoreBundle', ...signedBy(byKey(key)) }, image)).status;
  };
  expect([await status('right'), await status('wrong', 'other')]).toEqual(['pass', 'fail']);
});

test('gets the trust root through TUF, and not from a mirror that another root signed', async () => {
  const [repository, other] = [0, 1].map(() =>
    initializeTUFRepo([{ name: 'trusted_root.json', content: trustedRoot }]),
  );
  const handlers = tufHandlers(repository, { metadataPathPrefix: '', targetPathPrefix: '/targets' });
  const mirror = await listen(({ url }, response) => {
    const { statusCode = 404, response: body } = handlers.find(({ path }) => path === url)?.fn() ?? {};
    response.writeHead(statusCode).end(body);
  });
  const image = await signed(classic);
  const from = ({ rootMeta }) =>
    portsWith({ tufMirror: `http://${mirror}`, tufRoot: JSON.stringify(rootMeta.toJSON()) });
  expect(await judge(signedBy(KEYLESS), image, from(repository))).toMatchObject({ status: 'pass' });
  expect((await judge(signedBy(KEYLESS), image, from(other))).message).toContain(
    'failed to get the Sigstore trust root',
  );
});

test('a key needs a log entry too, which is looked up if the signature has none', async () => {
  const key = keyPair();
  const image = await signed(classic, { key, unlogged: true });
  let entries = [];
  const log = await listen((_, response) => response.end(JSON.stringify(entries)));
  const entry = signedBy(byKey(key, { rekor: { url: `http://${log}`, pubkey: keys.log.pem } }));
  expect(await judge(entry, image)).toMatchObject(failing('not found in transparency log'));
  entries = [{ id: image.entry }];
  expect((await judge(entry, image)).status).toBe('pass');
});

test('an attestation may be logged as intoto 0.0.1', async () => {
  const key = keyPair();
  const entry = {
    attestations: [{ type: 'scan', ...signedBy(byKey(key, { rekor: { url: LOG_URL, pubkey: keys.log.pem } })) }],
  };
  for (const [suffix, status] of [
    ['', 'pass'],
    ['x', 'fail'],
  ]) {
    const registry = await startRegistry();
    const image = registry.image();
    const envelope = JSON.stringify(envelopeFor(image, key, 'scan', {}));
    const logged = await logEntry(
      'intoto',
      { content: { hash: { value: sha256(envelope + suffix).toString('hex') } } },
      {},
    );
    registry.addLayer(image, 'att', envelope, { 'dev.sigstore.cosign/bundle': logBundle(logged) });
    expect((await judge(entry, image)).status).toBe(status);
  }
});

test("a certificate chain must lead to the policy's root through authorities that may issue it", async () => {
  const root = await certify('root', { ca: true });
  const verdict = async (certificates, leaf, ...chain) => {
    const image = await signed(classic, {
      key: leaf,
      certificate: leaf.der,
      chain: chain.map(({ pem }) => pem).join('\n'),
    });
    return judge(
      signedBy({ certificates: { ...certificates, rekor: { ignoreTlog: true }, ctlog: { ignoreSCT: true } } }),
      image,
    );
  };
  const certChain = root.pem;
  const middle = await certify('middle', { issuer: root, ca: true, pathLength: 0 });
  const leaf = await certify('leaf', { issuer: middle });
  expect(await verdict({ certChain }, leaf, middle)).toMatchObject({ status: 'pass' });
  expect((await verdict({ cert: leaf.pem }, leaf)).status).toBe('pass');
  const sibling = await certify('sibling', { issuer: root });
  expect(await verdict({ cert: sibling.pem, certChain }, leaf, middle)).toMatchObject(failing('invalid signature'));
  expect(await verdict({ certChain }, await certify('x', { issuer: leaf }), leaf, middle)).toMatchObject(
    failing('unknown authority'),
  );
  const deeper = await certify('deeper', { issuer: middle, ca: true });
  expect(await verdict({ certChain }, await certify('x', { issuer: deeper }), deeper, middle)).toMatchObject(
    failing('longer than'),
  );
  const server = await certify('server', { issuer: root, usage: '1.3.6.1.5.5.7.3.1' });
  expect(await verdict({ certChain }, server)).toMatchObject(failing('code signing'));
});

test('what a log or a TUF mirror answers stays out of the message', async () => {
  const service = `http://${await listen((_, response) => response.end('hunter2'))}`;
  const key = keyPair();
  const logged = signedBy(byKey(key, { rekor: { url: service, pubkey: keys.log.pem } }));
  const root = JSON.stringify(initializeTUFRepo([]).rootMeta.toJSON());
  for (const { message } of [
    await judge(logged, await signed(classic, { key, unlogged: true })),
    await judge(signedBy(KEYLESS), await signed(classic), portsWith({ tufMirror: service, tufRoot: root })),
  ]) {
    expect(message).not.toContain('hunter2');
    expect(message).toContain('is not a JSON');
  }
});

test('statements come in the order in which they were logged, however the registry lists them', async () => {
  const image = await signed(async (registry, subject, key, certificate) => {
    for (const minute of [2, 3, 1]) {
      const loggedAt = new Date(Number(HOUR_AGO) + minute * 60_000);
      await bundled(registry, subject, key, certificate, { loggedAt, predicate: { minute } });
    }
  });
  const { statements } = await portsWith({ trustedRoot }).signatures.verify({
    reference: image.pinned,
    signer: { scheme: 'cosign', formats: ['bundles'], identities: [{ subject: SUBJECT }] },
    attestation: 'https://sigstore.dev/cosign/sign/v1',
  });
  expect(statements.map(({ predicate }) => predicate.minute)).toEqual([1, 2, 3]);
});
