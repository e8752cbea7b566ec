import { decodeBase64, encodeBase64 } from './text/base64.ts';
import { Der, malformed, TAG } from './x509/der.ts';
import { EvaluationError } from './errors.ts';
import type { JsonObject } from './json.ts';
import { LimitError } from './limit-error.ts';
import { formatRfc3339, parseRfc3339 } from './time.ts';
import { certificateExtensions, orNull, requestExtensions } from './x509/extensions.ts';

const MAX_CERTIFICATE_BYTES = 256 * 1024;

const RSA = '1.2.840.113549.1.1.1';
const RSA_PSS = '1.2.840.113549.1.1.10';
const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';

// Go's numbers for the algorithms. Those of RSA-PSS are told apart by their hash.
const SIGNATURE_ALGORITHMS: Readonly<Record<string, number>> = {
  '1.2.840.113549.1.1.4': 2,
  '1.2.840.113549.1.1.5': 3,
  '1.3.14.3.2.29': 3,
  '1.2.840.113549.1.1.11': 4,
  '1.2.840.113549.1.1.12': 5,
  '1.2.840.113549.1.1.13': 6,
  '1.2.840.10040.4.3': 7,
  '2.16.840.1.101.3.4.3.2': 8,
  '1.2.840.10045.4.1': 9,
  '1.2.840.10045.4.3.2': 10,
  '1.2.840.10045.4.3.3': 11,
  '1.2.840.10045.4.3.4': 12,
  '2.16.840.1.101.3.4.2.1': 13,
  '2.16.840.1.101.3.4.2.2': 14,
  '2.16.840.1.101.3.4.2.3': 15,
  '1.3.101.112': 16,
};

/**
 * Decodes the first PEM block, a certificate or a request with an RSA key, into the JSON of Go's x509.Certificate or
 * x509.CertificateRequest. Nothing is verified.
 */
export function decodeCertificate(pem: string): JsonObject {
  const { label, bytes } = firstBlock(pem);
  if (label !== 'CERTIFICATE' && label !== 'CERTIFICATE REQUEST') {
    throw new EvaluationError('PEM block neither contains a CERTIFICATE or CERTIFICATE REQUEST');
  }
  const signed = new Der(bytes);
  if (signed.tag !== TAG.sequence || signed.raw.length !== bytes.length) throw malformed();
  return {
    Raw: encodeBase64(bytes),
    Signature: encodeBase64(signed.part(2).bits()),
    SignatureAlgorithm: signatureAlgorithm(signed.part(1)),
    ExtraExtensions: null,
    ...(label === 'CERTIFICATE' ? certificateFields(signed.part(0)) : requestFields(signed.part(0))),
  };
}

function firstBlock(pem: string): { label: string; bytes: Uint8Array } {
  const [opening = '', label = ''] = /^-----BEGIN ([^\n-]*)-----/m.exec(pem) ?? [];
  const start = pem.indexOf(opening) + opening.length;
  const end = pem.indexOf(`\n-----END ${label}-----`, start);
  const bytes = opening && end >= 0 ? decodeBase64(pem.slice(start, end).replace(/[ \t]/g, '')) : undefined;
  if (!bytes) throw new EvaluationError('failed to decode PEM block');
  if (bytes.length > MAX_CERTIFICATE_BYTES) {
    throw new LimitError(`a certificate is larger than the limit of ${MAX_CERTIFICATE_BYTES} bytes`);
  }
  return { label, bytes };
}

function certificateFields(body: Der): JsonObject {
  const version = body.tagged(0);
  const field = (index: number): Der => body.part(version ? index + 1 : index);
  return {
    RawTBSCertificate: encodeBase64(body.raw),
    Version: Number(version?.part(0).integer() ?? 0) + 1,
    SerialNumber: Number(field(0).integer()),
    RawIssuer: encodeBase64(field(2).raw),
    Issuer: distinguishedName(field(2)),
    NotBefore: time(field(3).part(0)),
    NotAfter: time(field(3).part(1)),
    ...subjectFields(field(4), field(5)),
    ...certificateExtensions(body.tagged(3)?.part(0).parts() ?? []),
  };
}

function requestFields(body: Der): JsonObject {
  const request = body
    .tagged(0)
    ?.parts()
    .find((attribute) => attribute.part(0).dottedOid() === EXTENSION_REQUEST);
  const extensions = request?.part(1).part(0).parts() ?? [];
  const pairs = extensions.map((extension) => ({
    Type: extension.part(0).oid(),
    Value: extension.part(1).tag === TAG.boolean ? true : encodeBase64(extension.part(1).content),
  }));
  return {
    RawTBSCertificateRequest: encodeBase64(body.raw),
    Version: Number(body.part(0).integer()),
    Attributes: request ? [{ Type: request.part(0).oid(), Value: [pairs] }] : null,
    ...subjectFields(body.part(1), body.part(2)),
    ...requestExtensions(extensions),
  };
}

function subjectFields(subject: Der, keyInfo: Der): JsonObject {
  if (keyInfo.part(0).part(0).dottedOid() !== RSA) throw new EvaluationError('certificate should use rsa algorithm');
  const key = new Der(keyInfo.part(1).bits());
  return {
    RawSubject: encodeBase64(subject.raw),
    Subject: distinguishedName(subject),
    RawSubjectPublicKeyInfo: encodeBase64(keyInfo.raw),
    PublicKeyAlgorithm: 1,
    PublicKey: { N: String(key.part(0).integer()), E: Number(key.part(1).integer()) },
  };
}

function signatureAlgorithm(identifier: Der): number {
  const oid = identifier.part(0).dottedOid();
  const name = oid === RSA_PSS ? identifier.part(1).tagged(0)?.part(0).part(0).dottedOid() : oid;
  return SIGNATURE_ALGORITHMS[name ?? ''] ?? 0;
}

function distinguishedName(name: Der): JsonObject {
  const names = name
    .parts()
    .flatMap((set) => set.parts())
    .map((pair) => ({ Type: pair.part(0).oid(), Value: pair.part(1).text() }));
  const values = (attribute: number): string[] =>
    names.filter(({ Type }) => Type.join('.') === `2.5.4.${attribute}`).map(({ Value }) => Value);
  return {
    CommonName: values(3).at(-1) ?? '',
    SerialNumber: values(5).at(-1) ?? '',
    Country: orNull(values(6)),
    Locality: orNull(values(7)),
    Province: orNull(values(8)),
    StreetAddress: orNull(values(9)),
    Organization: orNull(values(10)),
    OrganizationalUnit: orNull(values(11)),
    PostalCode: orNull(values(17)),
    Names: orNull(names),
    ExtraNames: null,
  };
}

function time(value: Der): string {
  const parsed = parseRfc3339(value.time());
  if (!parsed) throw malformed();
  return formatRfc3339(parsed);
}
