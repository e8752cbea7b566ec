import type { Attestor, ImageVerification } from '../policy/types.ts';
import type { JsonObject } from '../values/json.ts';
import { hasWildcard } from '../values/text/wildcard.ts';
import { wildcardRegex } from './cel/text.ts';
import { present } from './manifest.ts';
import { refuse } from './refusal.ts';

/** An attestor of `verifyImages` as one of an ImageValidatingPolicy, less its name. */
export function translateAttestor(attestor: Attestor, entry: ImageVerification): JsonObject {
  if ((attestor.keys?.publicKeys?.match(/BEGIN /g)?.length ?? 0) > 1) refuse('several keys in one attestor');
  return entry.type === 'Notary' ? { notary: notaryOf(attestor) } : { cosign: cosignOf(attestor, entry) };
}

function notaryOf({ certificates }: Attestor): JsonObject {
  return {
    certs: {
      value:
        [certificates?.cert, certificates?.certChain].filter(Boolean).join('\n') ||
        refuse('a Notary attestor with no certificate'),
    },
  };
}

function cosignOf(
  { keys, keyless, certificates, annotations, repository, signatureAlgorithm }: Attestor,
  entry: ImageVerification,
): JsonObject {
  const { rekor, ctlog } = keys ?? keyless ?? certificates ?? {};
  const some = (fields: Record<string, unknown>): JsonObject | undefined =>
    Object.keys(present(fields)).length > 0 ? present(fields) : undefined;
  if (keys && !keys.publicKeys?.includes('BEGIN ')) refuse('a key that is kept in a Secret or a key service');
  // In the CEL kind a plain subject or issuer holds no wildcard.
  const identity = (key: 'subject' | 'issuer'): Record<string, string | undefined> => {
    const [plain, pattern] = [keyless?.[key] || undefined, keyless?.[`${key}RegExp`] || undefined];
    if (plain && pattern) refuse(`both ${key} and ${key}RegExp`);
    return plain && hasWildcard(plain)
      ? { [`${key}RegExp`]: wildcardRegex(plain) }
      : { [key]: plain, [`${key}RegExp`]: pattern };
  };
  const text = (value: string | undefined): JsonObject | undefined => some({ value });
  return present({
    key: keys && present({ data: keys.publicKeys, hashAlgorithm: keys.signatureAlgorithm ?? signatureAlgorithm }),
    keyless:
      keyless &&
      present({
        identities: [present({ ...identity('issuer'), ...identity('subject') })],
        roots: keyless.roots,
        additionalExtensions: keyless.additionalExtensions,
      }),
    certificate: certificates && present({ cert: text(certificates.cert), certChain: text(certificates.certChain) }),
    annotations: some({ ...entry.annotations, ...annotations }),
    source: some({ repository: repository ?? entry.repository }),
    ctlog: some({
      url: rekor?.url,
      rekorPubKey: rekor?.pubkey,
      insecureIgnoreTlog: rekor?.ignoreTlog,
      ctLogPubKey: ctlog?.pubkey,
      insecureIgnoreSCT: ctlog?.ignoreSCT,
      tsaCertChain: ctlog?.tsaCertChain,
    }),
  });
}
