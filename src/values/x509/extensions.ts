import ipaddr from 'ipaddr.js';
import { encodeBase64 } from '../text/base64.ts';
import { Der, malformed, TAG } from './der.ts';
import type { Json, JsonObject } from '../json.ts';

/** Gives an extension's fields, with Go's zero values where the certificate lacks it. */
type Reader = (value: Der | undefined, critical: boolean) => JsonObject;

/** The context tags of a GeneralName. */
const NAME = { email: 1, dns: 2, uri: 6, ip: 7 };

const ALTERNATIVE_NAMES = '2.5.29.17';

// These are in the order of Go's numbers for them.
const EXTENDED_KEY_USAGES = [
  '2.5.29.37.0',
  ...[1, 2, 3, 4, 5, 6, 7, 8, 9].map((last) => `1.3.6.1.5.5.7.3.${last}`),
  '1.3.6.1.4.1.311.10.3.3',
  '2.16.840.1.113730.4.1',
  '1.3.6.1.4.1.311.2.1.22',
  '1.3.6.1.4.1.311.61.1.1',
];

// This is the pattern of RFC 3986, appendix B, with the user apart from the host.
const URI = /^(?:([^:/?#]+):)?(?:\/\/([^/?#]*@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/s;

const READERS: Readonly<Record<string, Reader>> = {
  '2.5.29.14': (value) => ({ SubjectKeyId: base64Of(value) }),
  '2.5.29.15': (value) => ({ KeyUsage: value ? keyUsage(value.bits()) : 0 }),
  [ALTERNATIVE_NAMES]: alternativeNames,
  '2.5.29.19': basicConstraints,
  '2.5.29.30': (value, critical) => ({
    PermittedDNSDomainsCritical: critical,
    ...subtrees('Permitted', value?.tagged(0)),
    ...subtrees('Excluded', value?.tagged(1)),
  }),
  '2.5.29.31': (value) => {
    const names = partsOf(value).flatMap((point) => partsOf(point.tagged(0)?.tagged(0)));
    return { CRLDistributionPoints: textsOf(names, NAME.uri) };
  },
  '2.5.29.32': (value) => {
    const policies = partsOf(value).map((policy) => policy.part(0).oid());
    return { PolicyIdentifiers: orNull(policies), Policies: orNull(policies.map((oid) => oid.join('.'))) };
  },
  '2.5.29.33': (value) => ({
    PolicyMappings: orNull(
      partsOf(value).map((pair) => ({
        IssuerDomainPolicy: pair.part(0).dottedOid(),
        SubjectDomainPolicy: pair.part(1).dottedOid(),
      })),
    ),
  }),
  '2.5.29.35': (value) => ({ AuthorityKeyId: base64Of(value?.tagged(0)) }),
  '2.5.29.36': (value) => ({
    ...count('RequireExplicitPolicy', value?.tagged(0)),
    ...count('InhibitPolicyMapping', value?.tagged(1)),
  }),
  '2.5.29.37': (value) => {
    const numberOf = (usage: Der): number => EXTENDED_KEY_USAGES.indexOf(usage.dottedOid());
    const usages = partsOf(value);
    return {
      ExtKeyUsage: orNull(usages.map(numberOf).filter((number) => number >= 0)),
      UnknownExtKeyUsage: orNull(usages.filter((usage) => numberOf(usage) < 0).map((usage) => usage.oid())),
    };
  },
  '2.5.29.54': (value) => count('InhibitAnyPolicy', value),
  '1.3.6.1.5.5.7.1.1': (value) => ({
    OCSPServer: accessLocations(value, '1.3.6.1.5.5.7.48.1'),
    IssuingCertificateURL: accessLocations(value, '1.3.6.1.5.5.7.48.2'),
  }),
};

export function certificateExtensions(extensions: readonly Der[]): JsonObject {
  const unhandled = extensions.filter((extension) => isCritical(extension) && !READERS[extension.part(0).dottedOid()]);
  return {
    ...readExtensions(extensions, Object.keys(READERS)),
    UnhandledCriticalExtensions: orNull(unhandled.map((extension) => extension.part(0).oid())),
  };
}

export function requestExtensions(extensions: readonly Der[]): JsonObject {
  return readExtensions(extensions, [ALTERNATIVE_NAMES]);
}

/** Go writes an empty list as null. */
export function orNull(items: Json[]): Json {
  return items.length > 0 ? items : null;
}

function readExtensions(extensions: readonly Der[], oids: readonly string[]): JsonObject {
  const byOid = new Map(extensions.map((extension) => [extension.part(0).dottedOid(), extension]));
  // With two lists of names, a policy could pass one and a client use the other.
  if (byOid.size < extensions.length) throw malformed();
  const listed = extensions.map((extension) => ({
    Id: extension.part(0).oid(),
    Critical: isCritical(extension),
    Value: base64Of(extension.part(-1)),
  }));
  const fields: JsonObject = { Extensions: orNull(listed) };
  for (const oid of oids) {
    const extension = byOid.get(oid);
    const value = extension && new Der(extension.part(-1).content);
    Object.assign(fields, READERS[oid]?.(value, extension !== undefined && isCritical(extension)));
  }
  return fields;
}

function isCritical(extension: Der): boolean {
  return isTrue(extension.part(1));
}

function isTrue(value: Der): boolean {
  return value.tag === TAG.boolean && value.content[0] !== 0;
}

function keyUsage([first = 0, second = 0]: Uint8Array): number {
  const bits = (first << 8) | second;
  let usage = 0;
  for (let at = 0; at < 9; at++) usage |= ((bits >> (15 - at)) & 1) << at;
  return usage;
}

function basicConstraints(value: Der | undefined): JsonObject {
  const length = partsOf(value).find((part) => part.tag === TAG.integer);
  return {
    BasicConstraintsValid: value !== undefined,
    IsCA: partsOf(value).some(isTrue),
    ...count('MaxPathLen', length, value ? -1 : 0),
  };
}

function alternativeNames(value: Der | undefined): JsonObject {
  const names = partsOf(value);
  return {
    DNSNames: textsOf(names, NAME.dns),
    EmailAddresses: textsOf(names, NAME.email),
    IPAddresses: namesOf(names, NAME.ip, (name) => address(name.content)),
    URIs: namesOf(names, NAME.uri, (name) => urlFields(name.text())),
  };
}

function subtrees(prefix: string, value: Der | undefined): JsonObject {
  const names = partsOf(value).map((subtree) => subtree.part(0));
  return {
    [`${prefix}DNSDomains`]: textsOf(names, NAME.dns),
    [`${prefix}EmailAddresses`]: textsOf(names, NAME.email),
    [`${prefix}URIDomains`]: textsOf(names, NAME.uri),
    [`${prefix}IPRanges`]: namesOf(names, NAME.ip, ({ content }) => ({
      IP: address(content.subarray(0, content.length / 2)),
      Mask: encodeBase64(content.subarray(content.length / 2)),
    })),
  };
}

function accessLocations(value: Der | undefined, method: string): Json {
  const entries = partsOf(value).filter((entry) => entry.part(0).dottedOid() === method);
  const locations = entries.map((entry) => entry.part(1));
  return textsOf(locations, NAME.uri);
}

/** Gives the fields of Go's url.URL. */
function urlFields(uri: string): JsonObject {
  const [, scheme = '', user, host, path = '', query, fragment = ''] = URI.exec(uri) ?? [];
  const opaque = scheme !== '' && host === undefined && !path.startsWith('/');
  return {
    Scheme: scheme.toLowerCase(),
    Opaque: opaque ? path : '',
    User: user === undefined ? null : {},
    Host: host ?? '',
    Path: opaque ? '' : unescapeUri(path),
    RawPath: '',
    OmitHost: scheme !== '' && host === undefined && !opaque,
    ForceQuery: query === '',
    RawQuery: query ?? '',
    Fragment: unescapeUri(fragment),
    RawFragment: '',
  };
}

function unescapeUri(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed();
  }
}

function address(bytes: Uint8Array): string {
  if (bytes.length !== 4 && bytes.length !== 16) throw malformed();
  return ipaddr.process(ipaddr.fromByteArray([...bytes]).toString()).toString();
}

/** Go tells a count of zero from none by a second field. */
function count(name: string, value: Der | undefined, absent = 0): JsonObject {
  return { [name]: Number(value?.integer() ?? absent), [`${name}Zero`]: value?.integer() === 0n };
}

function namesOf(names: readonly Der[], tag: number, read: (name: Der) => Json): Json {
  return orNull(names.filter((name) => name.contextTag === tag).map(read));
}

function textsOf(names: readonly Der[], tag: number): Json {
  return namesOf(names, tag, (name) => name.text());
}

function partsOf(value: Der | undefined): Der[] {
  return value?.parts() ?? [];
}

function base64Of(value: Der | undefined): Json {
  return value ? encodeBase64(value.content) : null;
}
